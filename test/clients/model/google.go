package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// answerAsGoogle is Gemini's API. At the end of its script it says back the names of the tools
// that it was offered.
func answerAsGoogle(w io.Writer, request []byte, call *toolCall) error {
	var parsed struct {
		Tools []struct {
			FunctionDeclarations []struct{ Name string }
		}
	}
	if err := json.Unmarshal(request, &parsed); err != nil {
		return err
	}
	part := fmt.Sprintf(`{"text":%s}`, quote(fmt.Sprint(parsed.Tools)))
	if call != nil {
		part = fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, call.id, call.Name, call.Input)
	}
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`+"\n\n", part)
	return nil
}
