package guest

import (
	"strings"
	"testing"
)

func TestEveryUserGetsOneEntryAndAHomeOfItsOwn(t *testing.T) {
	const passwd = "www:x:33:33::/var/www:/bin/false\nnode:x:1000:1000::/home/node:/bin/sh"
	for uid, want := range map[int]string{
		33:   "www:x:33:33::/home/bulkhead:/bin/false\n",
		1000: "node:x:1000:1000::/home/node:/bin/sh\n",
		501:  "\nbulkhead:x:501:20::/home/bulkhead:/bin/sh\n",
	} {
		files := Account([]byte(passwd), uid, 20)
		entries, home := string(files[0].Content), files[1]
		added := strings.Count(entries, "\n") - 2
		if !strings.Contains(entries, want) || (added == 1) != (uid == 501) || home.UID != uid || !strings.Contains(want, strings.TrimSuffix(home.Name, "/")) {
			t.Errorf("uid %d: %q, with the home %+v", uid, entries, home)
		}
	}
}
