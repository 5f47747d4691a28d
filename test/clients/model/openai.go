package main

import (
	"fmt"
	"io"
)

// answerAsOpenAI is the Responses API.
func answerAsOpenAI(w io.Writer, _ []byte, call *toolCall) error {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`
	if call != nil {
		kind, input := "function_call", fmt.Sprintf(`"arguments":%s`, quote(string(call.Input)))
		if call.Input[0] == '"' {
			kind, input = "custom_tool_call", fmt.Sprintf(`"input":%s`, call.Input)
		}
		if call.Namespace != "" {
			input += fmt.Sprintf(`,"namespace":%q`, call.Namespace)
		}
		item = fmt.Sprintf(`{"type":%q,"call_id":%q,"name":%q,%s}`, kind, call.id, call.Name, input)
	}
	event(w, "response.created", `,"response":{"id":"mock"}`)
	event(w, "response.output_item.done", `,"item":`+item)
	event(w, "response.completed", `,"response":{"id":"mock"}`)
	return nil
}
