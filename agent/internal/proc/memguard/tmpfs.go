package memguard

import (
	"maps"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
)

type tmpfsFile struct {
	path   string
	seenAt time.Duration
}

// markTmpfsWriters marks the commands that have lately had a tmpfs file open for
// writing while tmpfs grew.
func (s *sampler) markTmpfsWriters(sample policy.Sample) {
	const minGrowth, maxProcesses = 1 << 20, 64
	grew := sample.Memory.Shared >= s.lastShared+minGrowth
	if grew || sample.Memory.Shared < s.lastShared {
		s.lastShared = sample.Memory.Shared
	}
	maps.DeleteFunc(s.tmpfsWrites, func(_ int, f tmpfsFile) bool { return sample.At-f.seenAt > time.Second })
	maps.DeleteFunc(s.lastOpen, func(_ procfs.ID, f tmpfsFile) bool { return sample.At-f.seenAt > time.Second })
	for i := range sample.Commands {
		c := &sample.Commands[i]
		for _, p := range c.Processes[max(0, len(c.Processes)-maxProcesses):] {
			if !grew || p.State == procfs.Stopped {
				continue
			}
			// One small file is only a log. One after another is a tree being unpacked.
			path, size := s.proc.TmpfsFile(p.PID)
			if last, ok := s.lastOpen[p.ID]; size >= minGrowth || ok && path != "" && path != last.path {
				s.tmpfsWrites[c.ID] = tmpfsFile{path, sample.At}
			}
			if path != "" {
				s.lastOpen[p.ID] = tmpfsFile{path, sample.At}
			}
		}
		_, c.WritesTmpfs = s.tmpfsWrites[c.ID]
	}
}
