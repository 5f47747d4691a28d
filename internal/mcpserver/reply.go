package mcpserver

import (
	"encoding/json"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	"bulkhead/internal/fault"
)

// Reply is a tool's result. It has no structuredContent, because clients disagree on whether
// the model then sees that or the text.
type Reply struct {
	Text    string
	Images  []Image
	Notices []string // sent together, as one further text block
	Failed  bool     // the result is flagged isError
	// Partial means that the call did only some of its work, and its text says which.
	Partial bool
	// Checkpoint is the id of the step that the call made, for its Record.
	Checkpoint string

	json bool
}

// Image is a picture in a reply.
type Image struct {
	MIME string
	Data []byte
}

// Text is a reply of plain text.
func Text(text string) Reply { return Reply{Text: text} }

// JSON is a reply that holds v as compact JSON.
func JSON[T any](v T) (Reply, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return Reply{}, fmt.Errorf("encode the reply: %w", err)
	}
	return Reply{Text: strings.TrimSuffix(text.String(), "\n"), json: true}, nil
}

type jsonFailure struct {
	Status string `json:"status"`
	Error  struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
	} `json:"error"`
}

func failure(spec Spec, err error) Reply {
	code := fault.CodeOf(err)
	reply := Text(string(code) + ": " + err.Error())
	if spec.JSONErrors {
		body := jsonFailure{Status: "error"}
		body.Error.Code, body.Error.Message = code, err.Error()
		reply, _ = JSON(body) // Strings always encode.
	}
	reply.Failed = true
	return reply
}

// noticeRoom is the part of the limit that handlers leave free for notices.
func noticeRoom(limit int) int { return min(1024, limit/4) }

// fit cuts the reply's text and notices to limit bytes together. It has work to do only when a
// handler has overrun its budget.
func (r Reply) fit(limit int) Reply {
	notices := strings.ToValidUTF8(strings.Join(r.Notices, "\n"), "\uFFFD")
	if !utf8.ValidString(r.Text) {
		r.Text = strings.ToValidUTF8(r.Text, "\uFFFD")
	}
	if room := max(noticeRoom(limit), limit-len(r.Text)); len(notices) > room {
		const ellipsis = " [cut]"
		notices = cut(notices, room-len(ellipsis)) + ellipsis
	}
	if r.Notices = nil; notices != "" {
		r.Notices = []string{notices}
	}
	if room := limit - len(notices); len(r.Text) > room {
		r.Text = r.shorten(room)
	}
	return r
}

func (r Reply) shorten(room int) string {
	const how = "Ask for less, or raise --max-reply."
	render := func(keep int) string {
		head := cut(r.Text, keep)
		omitted := len(r.Text) - len(head)
		if !r.json {
			return fmt.Sprintf("%s\n[%d more bytes were cut. %s]", head, omitted, how)
		}
		wrapped, _ := JSON(struct { // Strings and numbers always encode.
			Truncated    bool   `json:"truncated"`
			OmittedBytes int    `json:"omittedBytes"`
			Next         string `json:"next"`
			Partial      string `json:"partial"`
		}{true, omitted, how, head})
		return wrapped.Text
	}
	tooLong := sort.Search(room, func(keep int) bool { return len(render(keep)) > room })
	return render(max(0, tooLong-1))
}

// cut returns at most n bytes of text, breaking no character.
func cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// clip shortens a client's text for an error that quotes it.
func clip(text string) string {
	if short := cut(text, 80); len(short) < len(text) {
		return short + "..."
	}
	return text
}
