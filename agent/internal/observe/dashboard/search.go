package dashboard

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bulkhead/agent/internal/observe/audit"
)

type searchQuery struct {
	Text string `json:"text"`
	// Log is where an earlier search for the same text ended, if there was one.
	Log audit.Cursor `json:"log"`
}

type matches struct {
	// Entries are the newest that match, each after the prompt that began its turn. Count is how
	// many match in all.
	Entries []audit.Entry `json:"entries"`
	Count   int           `json:"count"`
	Steps   []int         `json:"steps"`
	Log     audit.Cursor  `json:"log"`
}

// terms are the words of a search that have not been found yet, in lower case.
type terms []string

func termsOf(text string) (all terms) {
	for _, match := range regexp.MustCompile(`((?:exit|step) \d+\b)|\S+`).FindAllStringSubmatch(strings.ToLower(text), -1) {
		if match[1] != "" { // These end a line of the searched text, so "step 1" does not find step 12.
			match[0] += "\n"
		}
		all = append(all, match[0])
	}
	return all
}

// without returns the terms that are not in a text.
func (t terms) without(text string) terms {
	text = strings.ToLower(text)
	return slices.DeleteFunc(slices.Clone(t), func(term string) bool { return strings.Contains(text, term) })
}

// search finds the entries of the whole log that have every term, in themselves or in their step.
func (d *Dashboard) search(ctx context.Context, query searchQuery) (matches, error) {
	found, all := matches{Entries: []audit.Entry{}, Steps: []int{}}, termsOf(query.Text)
	list, _ := d.steps(ctx, struct{}{}) // The log can be searched without them, and the page already shows the error.
	notInStep := map[string]terms{}
	for _, s := range list.Steps {
		files := strings.Join(d.options.History.FileNames(s.ID), "\n")
		rest := all.without(fmt.Sprintf("step %d\n%s\n%s\n%s\n%s", s.ID, s.Tool, s.Subject, s.Undone, files))
		if len(rest) == 0 {
			found.Steps = append(found.Steps, s.ID)
		}
		if s.Last == s.ID {
			notInStep[strconv.Itoa(s.ID)] = rest
		}
	}

	var prompt *audit.Entry // It is the latest, until it has been added.
	var err error
	found.Log, _, err = audit.Read(d.options.Log.Dir(), query.Log, func(entry audit.Entry, _ []byte) {
		if !d.inTimeline(entry) || ctx.Err() != nil {
			return
		}
		wanted := all
		if entry.Call != nil {
			if rest, kept := notInStep[entry.Checkpoint]; kept {
				wanted = rest
			}
			if entry.Transport == audit.HookTransport && entry.Tool == "prompt" {
				prompt = &entry
			}
		}
		if len(wanted.without(entry.SearchText())) > 0 {
			return
		}
		if prompt != nil && prompt != &entry {
			found.Entries = keepNewest(found.Entries, *prompt)
		}
		found.Entries, prompt = keepNewest(found.Entries, entry), nil
		found.Count++
	})
	return found, err
}

type resultQuery struct {
	ID string `json:"id"`
}

func (d *Dashboard) result(_ context.Context, query resultQuery) (audit.Result, error) {
	return d.options.Log.Result(query.ID)
}
