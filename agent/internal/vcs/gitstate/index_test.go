package gitstate

import (
	"strings"
	"testing"
)

// index takes entries such as "a=1", each of which is a path and the id of its content.
func index(entries string) (v Value) {
	for entry := range strings.FieldsSeq(entries) {
		path, id, _ := strings.Cut(entry, "=")
		v.Data = append(v.Data, "100644 "+id+" 0\t"+path+"\x00"...)
	}
	return v
}

func TestIndexesAreMergedUnlessBothChangeOnePathDifferently(t *testing.T) {
	const base, conflict = "a=0 b=0", "conflict"
	for _, c := range []struct{ one, other, want string }{
		{"a=1 b=0", "a=0 b=2", "a=1 b=2"},
		{"a=1 b=0", "a=1 b=0", "a=1 b=0"},
		{"b=0", "a=0 b=0 c=1", "b=0 c=1"},
		{"a=1 b=0", "a=2 b=0", conflict},
		{"a=1 b=0", "b=0", conflict},
		{"a=0 b=0 c=1", "a=0 b=0 c=2", conflict},
	} {
		for _, sides := range [][2]string{{c.one, c.other}, {c.other, c.one}} {
			got, ok := MergeIndex(index(base), index(sides[0]), index(sides[1]))
			if ok != (c.want != conflict) || ok && string(got.Data) != string(index(c.want).Data) {
				t.Errorf("%q gave %q and %t, want %s", sides, got.Data, ok, c.want)
			}
		}
	}
}
