package files

import (
	"io"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// SampleSize is how much of a file Info reads to tell its encoding and line endings.
const SampleSize = 1 << 20

// Info describes a file or a directory. For a symbolic link it describes the
// target, or the link itself when the target is missing or out of reach.
type Info struct {
	Path     roots.Path
	Kind     walk.Kind
	Size     int64
	Perm     uint32
	UID, GID uint32
	// Created is zero on a file system that does not record it.
	Created, Modified, Accessed time.Time

	// IsLink is set for a link. Target is set if the link leads to a place in the roots.
	IsLink bool
	Target string

	// Content is nil unless this is a regular file that may be read.
	Content *Content
}

// Content is what the first SampleSize bytes of a file show.
type Content struct {
	Binary   bool
	Encoding text.Encoding
	// InvalidUTF8 is set when some of the bytes are not UTF-8.
	InvalidUTF8 bool
	Endings     text.Endings
}

// Info describes name.
func (w *Workspace) Info(name string) (Info, error) {
	p, err := w.roots.ResolveEntry(name)
	if err != nil {
		return Info{}, err
	}
	p, _ = p.Lookalike()
	info, err := describe(p)
	if err != nil || info.Kind != walk.Link {
		return info, err
	}
	if target, err := p.Follow(); err == nil {
		if behind, err := describe(target); err == nil {
			info = behind
		} else if fault.CodeOf(err) == roots.Hidden {
			return Info{}, err
		}
		info.Target = target.Abs
	}
	info.Path, info.IsLink = p, true
	return info, nil
}

func describe(p roots.Path) (Info, error) {
	if err := p.CheckRead(); err != nil {
		return Info{}, err
	}
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return Info{}, roots.Explain("describe", p.Abs, err)
	}
	defer dir.Close()
	stat, err := dir.Lstat(p.Name())
	if err != nil {
		return Info{}, roots.Explain("describe", p.Abs, err)
	}
	info := Info{
		Path: p, Kind: walk.KindOf(stat.Mode), Size: stat.Size, Perm: stat.Mode & permBits, UID: stat.Uid, GID: stat.Gid,
		Modified: time.Unix(stat.Mtim.Unix()), Accessed: time.Unix(stat.Atim.Unix()),
	}
	var extended unix.Statx_t
	if unix.Statx(dir.FD(), p.Name(), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &extended) == nil && extended.Mask&unix.STATX_BTIME != 0 && extended.Btime.Sec != 0 {
		info.Created = time.Unix(extended.Btime.Sec, int64(extended.Btime.Nsec))
	}
	if info.Kind == walk.File && p.CheckExtension() == nil {
		info.Content = sample(p)
	}
	return info, nil
}

func sample(p roots.Path) *Content {
	file, _, err := p.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, SampleSize))
	if err != nil {
		return nil
	}
	if len(head) == SampleSize {
		head = head[:text.RuneStart(head, SampleSize-1)]
	}
	var c Content
	c.Encoding, c.Binary = text.Sniff(head)
	decoded := text.Decode(head)
	c.InvalidUTF8, c.Endings = !utf8.ValidString(decoded), text.EndingsOf(decoded)
	return &c
}
