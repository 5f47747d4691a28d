package text_test

import (
	"testing"

	"bulkhead/agent/internal/fs/text"
)

func TestOnlyAByteOrderMarkChoosesTheEncoding(t *testing.T) {
	for _, c := range []struct {
		raw, decoded string
		encoding     text.Encoding
		binary       bool
	}{
		{"", "", text.UTF8, false},
		{"caf\xe9", "caf\xe9", text.UTF8, false},
		{"\uFEFFcaf\xe9", "caf\xe9", text.UTF8BOM, false},
		{"\xff\xfe\xe9\x00\n\x00", "é\n", text.UTF16LE, false},
		{"\xfe\xff\x00a\xd8\x3d", "a\uFFFD", text.UTF16BE, false},
		{"\xff\xfea\x00b", "a\uFFFD", text.UTF16LE, false},
		{"a\x00b\x00", "a\x00b\x00", text.UTF8, true},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "\x00a\x00", text.UTF16LE, true}, // UTF-32
	} {
		encoding, binary := text.Sniff([]byte(c.raw))
		if decoded := text.Decode([]byte(c.raw)); decoded != c.decoded || encoding != c.encoding || binary != c.binary {
			t.Errorf("%q is %q in %s, and binary is %v", c.raw, decoded, encoding, binary)
		}
	}
}

func TestANameIsShownOnOneLineAndCanBeReadBack(t *testing.T) {
	for name, want := range map[string]string{
		"": "", "a b/é.txt": "a b/é.txt", "'a'": "'a'", `a\n`: `a\n`,
		"a\nb": `"a\nb"`, "\x1b[2J": `"\x1b[2J"`, "caf\xe9": `"caf\xe9"`, "a\u202etxt.sh": `"a\u202etxt.sh"`, `"a"`: `"\"a\""`,
	} {
		if shown := text.OneLine(name); shown != want || text.FromLine(shown) != name {
			t.Errorf("%q is shown as %s, and read back as %q", name, shown, text.FromLine(shown))
		}
	}
}

func TestShowCountsWhatItShowsAndBreaksNoCharacter(t *testing.T) {
	for limit, want := range map[int]struct {
		shown string
		used  int
	}{0: {"", 0}, 2: {"a", 1}, 3: {"aé", 3}, 5: {"aé", 3}, 6: {"aé\uFFFD", 4}, 99: {"aé\uFFFDb", 5}} {
		if shown, used := text.Show([]byte("aé\xffb"), limit); shown != want.shown || used != want.used {
			t.Errorf("%d bytes show %q, of %d", limit, shown, used)
		}
	}
}
