package checkpoint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/fault"
)

// Point is a place in the history as a person writes it: the id of a step, which means
// just after that step, or 0 for the start; a time; or the name of a mark. The empty
// point is the earliest that is kept.
type Point string

// stepsAfter returns the steps that came after a point, which may be none. It needs txLock.
func (h *History) stepsAfter(point Point) ([]Step, error) {
	steps, err := h.store.heads()
	if err != nil || point == "" {
		return steps, err
	}
	after, err := h.idAt(point, steps)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(steps, func(s Step) bool { return s.LastID() > after })
	switch {
	case i < 0:
		return nil, nil
	case steps[i].ID <= after:
		return nil, steps[i].mergedFault(strconv.Quote(string(point))).
			Next("Give %d for the point before them, or %d for the one after.", steps[i].ID-1, steps[i].LastID())
	case i == 0 && after < steps[0].ID-1:
		return nil, fault.New(fault.NotFound, "%q is older than the checkpoints that are kept", string(point)).
			Next("The earliest point is %d, just before %s.", steps[0].ID-1, showTime(steps[0].began()))
	}
	return steps[i:], nil
}

// idAt returns the id of the last step before a point.
func (h *History) idAt(point Point, steps []Step) (int, error) {
	if id, err := strconv.Atoi(string(point)); err == nil && id >= 0 {
		if id > 0 && (len(steps) == 0 || id > steps[len(steps)-1].ID) {
			return 0, fault.New(fault.NotFound, "there is no checkpoint %d", id).Next("Give a number from the list of checkpoints, or 0 for the start.")
		}
		return id, nil
	}
	if at, ok := parseTime(string(point), time.Now()); ok {
		for _, step := range slices.Backward(steps) {
			if !step.Time.After(at) {
				return step.LastID(), nil
			} else if !step.began().After(at) {
				return step.ID, nil
			}
		}
		return 0, nil
	}
	if mark, ok := h.findMark(string(point)); ok {
		return mark.After, nil
	}
	var names []string
	for _, mark := range h.Marks() {
		names = append(names, mark.Name)
	}
	return 0, fault.New(fault.NotFound, "%q is no checkpoint, time or mark", clip(string(point))).
		Next(`Give an id, a time such as 14:30, "2026-03-02 14:30" or 20m for that long ago, or a mark (%s).`, cmp.Or(listSome(names), "there is none yet"))
}

// parseTime reads a time, which is local unless it names its zone, or how long ago it was.
// A time of day means the last time that the clock showed it.
func parseTime(written string, now time.Time) (time.Time, bool) {
	if ago, err := time.ParseDuration(strings.TrimSuffix(written, " ago")); err == nil && ago >= 0 {
		return now.Add(-ago), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(written, " ", "T", 1), now.Location()); err == nil {
			return at, true
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if clock, err := time.Parse(layout, written); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if at.After(now) {
				at = at.AddDate(0, 0, -1)
			}
			return at, true
		}
	}
	return time.Time{}, false
}

func showTime(t time.Time) string { return t.Local().Format(time.DateTime) }
