package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"bulkhead/internal/fault"
)

const (
	// maxClientMarks is how many marks of clients' first calls are kept. As many marks of turns are kept too.
	maxClientMarks = 100
	// maxMarkName is in characters.
	maxMarkName = 60
)

var (
	// A mark's name starts with a letter, so that it is no id and no time. Its length is checked
	// apart, since a bounded repeat of these classes would take 2 MB at every start.
	validMarkName = regexp.MustCompile(`^\pL[\pL\pN._-]*$`)
	notInMarkName = regexp.MustCompile(`^\PL+|[^\pL\pN._-]+`)
)

// Mark names the point between two steps. Its file holds it as JSON.
type Mark struct {
	Name string `json:"-"`
	// After is the id of the last step before the mark, or 0.
	After int       `json:"after"`
	Time  time.Time `json:"time"`
	// Client is set if that client's first call made the mark.
	Client string `json:"client,omitempty"`
	// Prompt is the start of a person's prompt, if the mark begins its turn.
	Prompt string `json:"prompt,omitempty"`
}

// Mark names the present point. If the name is taken, it is moved only with force.
func (h *History) Mark(ctx context.Context, name string, force bool) (Mark, error) {
	if !validMarkName.MatchString(name) || utf8.RuneCountInString(name) > maxMarkName {
		return Mark{}, fault.New(fault.InvalidArgument, "%q cannot be the name of a mark", clip(name)).
			Next("Start with a letter, and use up to %d letters, digits, dots, dashes and underscores.", maxMarkName)
	}
	return h.mark(ctx, func(mark *Mark) error {
		if old, taken := h.store.readMark(name); taken && !force {
			return fault.New(Conflict, "the mark %s was already made at %s", name, showTime(old.Time)).Next("Choose another name, or use force to move it.")
		}
		mark.Name = name
		return nil
	})
}

// LastTurn is the point before the newest prompt.
const LastTurn Point = "turn"

// MarkTurn marks the point before all that a person's prompt causes, as turn@ID.
func (h *History) MarkTurn(ctx context.Context, prompt string) (Mark, error) {
	return h.mark(ctx, func(mark *Mark) error {
		mark.Client, mark.Prompt = string(LastTurn), prompt
		mark.Name = mark.Client + "@" + strconv.Itoa(mark.After)
		h.dropOldMarks(func(m Mark) bool { return m.Client == mark.Client })
		return nil
	})
}

// mark makes a mark at the present point, and calls setName to name it.
func (h *History) mark(ctx context.Context, setName func(*Mark) error) (Mark, error) {
	// What running commands have changed so far belongs before the mark.
	if markers, _ := h.markers(); len(markers) > 0 {
		if err := h.refresh(ctx).err; err != nil {
			return Mark{}, unusable(err)
		}
	}
	if err := h.lockTxUpToDate(ctx); err != nil {
		return Mark{}, unusable(err)
	}
	defer h.unlockTx()
	last, err := h.newestID()
	if err != nil {
		return Mark{}, unusable(err)
	}
	mark := Mark{After: last, Time: time.Now()}
	if err := setName(&mark); err != nil {
		return Mark{}, err
	}
	return mark, unusable(h.store.writeMark(mark))
}

// MarkClient marks the present point for a client's first call, as CLIENT@ID. It takes no
// lock, so that the call never waits for another.
func (h *History) MarkClient(client string) error {
	letters := []rune(strings.Trim(notInMarkName.ReplaceAllString(client, "-"), "-"))
	client = cmp.Or(string(letters[:min(len(letters), 40)]), "client")
	ids, err := h.store.ids()
	if errors.Is(err, fs.ErrNotExist) {
		err = h.store.create()
	}
	if err != nil {
		return err
	}
	last := max(newest(ids), h.store.expiredID())
	h.dropOldMarks(func(m Mark) bool { return m.Client != "" && m.Client != string(LastTurn) })
	return h.store.writeMark(Mark{Name: client + "@" + strconv.Itoa(last), After: last, Time: time.Now(), Client: client})
}

// dropOldMarks makes room for one more mark of a kind.
func (h *History) dropOldMarks(ofKind func(Mark) bool) {
	made := slices.DeleteFunc(h.Marks(), func(m Mark) bool { return !ofKind(m) })
	for _, old := range made[min(len(made), maxClientMarks-1):] {
		_ = os.Remove(h.store.join(marksDir, old.Name)) // Another agent may have removed it.
	}
}

// Marks returns the marks, newest first.
func (h *History) Marks() (marks []Mark) {
	entries, _ := os.ReadDir(h.store.join(marksDir)) // The first mark makes the folder.
	for _, entry := range entries {
		if mark, ok := h.store.readMark(entry.Name()); ok {
			marks = append(marks, mark)
		}
	}
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Or(b.After-a.After, b.Time.Compare(a.Time)) })
	return marks
}

// findMark returns the mark with the name, or else the newest one of the client with it.
func (h *History) findMark(name string) (Mark, bool) {
	marks := h.Marks()
	i := slices.IndexFunc(marks, func(m Mark) bool { return m.Name == name })
	if i < 0 {
		i = slices.IndexFunc(marks, func(m Mark) bool { return m.Client == name })
	}
	if i < 0 {
		return Mark{}, false
	}
	return marks[i], true
}

func (h *History) isMarked(id int) bool {
	return slices.ContainsFunc(h.Marks(), func(m Mark) bool { return m.After == id })
}

func (s store) readMark(name string) (Mark, bool) {
	mark := Mark{Name: name}
	data, err := os.ReadFile(s.join(marksDir, name))
	return mark, err == nil && json.Unmarshal(data, &mark) == nil
}

func (s store) writeMark(mark Mark) error {
	data, _ := json.Marshal(mark) // Strings and the present time always encode.
	return s.writeBytes(s.join(marksDir, mark.Name), data)
}
