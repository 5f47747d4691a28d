package screen

import (
	"strings"

	"bulkhead/internal/fault"
)

// Key is what a terminal sends when a key is pressed.
type Key string

// The keys that also have a meaning without a terminal.
const (
	Enter Key = "\r"
	CtrlC Key = "\x03"
	CtrlD Key = "\x04"
)

var namedKeys = map[string]Key{
	"enter": Enter, "tab": "\t", "space": " ", "esc": "\x1b", "escape": "\x1b", "backspace": "\x7f", "delete": "\x1b[3~",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D",
	"home": "\x1b[H", "end": "\x1b[F", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
}

// ParseKey takes a key's name, such as "up" or "ctrl-c", or a single character.
func ParseKey(name string) (Key, error) {
	lower := strings.ToLower(name)
	if key, ok := namedKeys[lower]; ok {
		return key, nil
	}
	if letter, ok := strings.CutPrefix(strings.Replace(lower, "+", "-", 1), "ctrl-"); ok && len(letter) == 1 && letter >= "a" && letter <= "z" {
		return Key(rune(letter[0] - 'a' + 1)), nil
	}
	if len([]rune(name)) == 1 {
		return Key(name), nil
	}
	return "", fault.New(fault.InvalidArgument, "there is no key %.40q, so nothing was sent", name).
		Next("Give one character, ctrl-a to ctrl-z, or one of enter, tab, space, esc, backspace, delete, up, down, left, right, home, end, pageup and pagedown.")
}

// Encode returns the bytes for a key. A program can ask for another form of the
// arrows, Home and End.
func (t *Terminal) Encode(key Key) string {
	if t.applicationArrows && len(key) == 3 && strings.HasPrefix(string(key), "\x1b[") {
		return "\x1bO" + string(key[2:])
	}
	return string(key)
}
