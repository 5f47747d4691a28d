package guest

import (
	"fmt"
	"strconv"
	"strings"
)

const accountName = "bulkhead"

// Account returns the files that give a uid a name and a home of its own in an
// image with this passwd file. Without them ssh refuses to run, and every tool
// that keeps a cache tries to write under /.
func Account(passwd []byte, uid, gid int) []File {
	const fields, uidField, homeField = 7, 2, 5
	home := "/home/" + accountName
	entry := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", accountName, uid, gid, home)
	var rewritten strings.Builder
	for line := range strings.Lines(string(passwd)) {
		record := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if entry != "" && len(record) == fields && record[uidField] == strconv.Itoa(uid) {
			entry = ""
			if strings.HasPrefix(record[homeField], "/home/") {
				home = record[homeField]
			}
			record[homeField] = home
		}
		rewritten.WriteString(strings.Join(record, ":") + "\n")
	}
	return []File{
		{Name: "/etc/passwd", Mode: 0o644, Content: []byte(rewritten.String() + entry)},
		{Name: strings.TrimSuffix(home, "/") + "/", Mode: 0o755, UID: uid, GID: gid},
	}
}
