package secrets

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"bulkhead/internal/fault"
)

// Masked is the code of a change that is refused because it holds a mask.
const Masked fault.Code = "MASKED_VALUE"

const maskStart = "[masked:"

// Masker replaces secret values in text by a mask such as [masked:API_KEY]. It never forgets a
// value, since an old one is still in logs and checkpoints. The zero Masker is ready for
// concurrent use, and a nil one masks nothing.
type Masker struct {
	mu    sync.Mutex
	table atomic.Pointer[table]
}

// table is never changed once it is in use.
type table struct {
	masks map[string]string // by value
	// sorted has every value, and byStart has them by their first minLength bytes, longest first.
	sorted  []string
	byStart map[string][]string
	longest int
}

func (m *Masker) add(values []value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.current()
	added := map[string]string{}
	for _, v := range values {
		for _, form := range []string{v.text, inJSON(v.text)} {
			if old.masks[form] == "" {
				added[form] = maskStart + v.name + "]"
			}
		}
	}
	if len(added) == 0 {
		return
	}
	maps.Copy(added, old.masks)
	t := &table{masks: added, sorted: slices.Sorted(maps.Keys(added)), byStart: map[string][]string{}}
	for _, text := range slices.Backward(t.sorted) {
		t.byStart[text[:minLength]] = append(t.byStart[text[:minLength]], text)
		t.longest = max(t.longest, len(text))
	}
	m.table.Store(t)
}

// inJSON returns text as a reply in JSON holds it.
func inJSON(text string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(encoded.String()[1:], "\"\n")
}

func (m *Masker) current() *table {
	if m != nil {
		if t := m.table.Load(); t != nil {
			return t
		}
	}
	return &table{}
}

// Mask returns text with every known value masked.
func (m *Masker) Mask(text string) string {
	masked, _ := m.current().mask(text, true)
	return masked
}

// CheckUnmasked refuses a change that holds a mask, which would be written in place of its value.
func (m *Masker) CheckUnmasked(change string) error {
	if !strings.Contains(change, maskStart) {
		return nil
	}
	for _, mask := range m.current().masks {
		if strings.Contains(change, mask) {
			return fault.New(Masked, "%s stands for a secret that you cannot see, and would be written in its place", mask).
				Next("Change only the text around it, or have the program read the value from its file.")
		}
	}
	return nil
}

// mask replaces the values in text. Unless text is complete, it stops where a value may have
// begun, and returns the rest.
func (t *table) mask(text string, complete bool) (masked, rest string) {
	if len(t.sorted) == 0 {
		return text, ""
	}
	var out strings.Builder
	copied, i := 0, 0
	for i < len(text) && (complete || !t.mayContinue(text[i:])) {
		if found := t.valueAt(text[i:]); found != "" {
			out.WriteString(text[copied:i] + t.masks[found])
			i += len(found)
			copied = i
		} else {
			i++
		}
	}
	return out.String() + text[copied:i], text[i:]
}

// valueAt returns the longest value with which text begins, or "".
func (t *table) valueAt(text string) string {
	for _, candidate := range t.byStart[text[:min(len(text), minLength)]] {
		if strings.HasPrefix(text, candidate) {
			return candidate
		}
	}
	return ""
}

// mayContinue reports whether text is the start of a longer value.
func (t *table) mayContinue(text string) bool {
	if len(text) >= t.longest {
		return false
	}
	i, whole := slices.BinarySearch(t.sorted, text)
	if whole {
		i++
	}
	return i < len(t.sorted) && strings.HasPrefix(t.sorted[i], text)
}

// Stream masks output that arrives in pieces, also where a value is split between them.
type Stream struct {
	Masker *Masker
	held   string
}

// Next returns what can be shown after one more piece. It holds back an end that may be the start of a value.
func (s *Stream) Next(piece []byte) []byte {
	if s.Masker == nil {
		return piece
	}
	var masked string
	masked, s.held = s.Masker.current().mask(s.held+string(piece), false)
	return []byte(masked)
}

// End returns what was held back.
func (s *Stream) End() []byte {
	rest := s.Masker.Mask(s.held)
	s.held = ""
	return []byte(rest)
}
