package audit

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestAResultIsKeptBesideTheLogWithNoCredentialWhereverItIsCut(t *testing.T) {
	const secret = "ghp_0123456789abcdefghij"
	dir := t.TempDir()
	log := open(t, dir)
	for padding := MaxResultText - 40; padding < MaxResultText; padding++ {
		filler := strings.Repeat("é", padding/2) + strings.Repeat(".", padding%2)
		log.Call(time.Now(), 0, Call{Result: Result{Message: "start" + filler + " " + secret, Output: secret + " " + filler + "end"}})
	}
	results := 0
	_, _, err := Read(dir, Cursor{}, func(entry Entry, line []byte) {
		results++
		got, err := log.Result(entry.ResultID)
		both := got.Message + got.Output
		if err != nil || !strings.HasPrefix(both, "start") || !strings.HasSuffix(both, "end") || len(both) > 2*MaxResultText+16 ||
			!utf8.ValidString(both) || strings.Contains(both, "_0") || strings.Contains(both, "ij") || strings.Contains(string(line), "é") {
			t.Errorf("the entry %s has the result %q (%v)", line, got, err)
		}
	})
	if unknown, _ := log.Result("unknown"); err != nil || results != 40 || unknown != (Result{}) {
		t.Errorf("read %d results (%v), and %q for an unknown id", results, err, unknown)
	}
}
