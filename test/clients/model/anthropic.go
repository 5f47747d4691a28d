package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// anthropic is the Messages API. At the end of its script it says back every result that it was
// sent, which shows what a real model would have seen.
type anthropic struct{ last atomic.Pointer[received] }

type received struct {
	Request json.RawMessage
	Results []json.RawMessage
}

func (a *anthropic) serveLast(w http.ResponseWriter, _ *http.Request) {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false) // Escapes would change the sizes.
	_ = out.Encode(a.last.Load())
}

func (a *anthropic) answer(w io.Writer, request []byte, call *toolCall) error {
	results, err := toolResults(request)
	if err != nil {
		return err
	}
	a.last.Store(&received{request, results})
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quote(fmt.Sprintf("%s", results))), "end_turn"
	if call != nil {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, call.id, call.Name)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(string(call.Input))), "tool_use"
	}
	event(w, "message_start", `,"message":{"id":"msg_`+rand.Text()+`","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`)
	event(w, "content_block_start", `,"index":0,"content_block":`+block)
	event(w, "content_block_delta", `,"index":0,"delta":`+delta)
	event(w, "content_block_stop", `,"index":0`)
	event(w, "message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}`)
	event(w, "message_stop", "")
	return nil
}

func toolResults(request []byte) (results []json.RawMessage, err error) {
	var parsed struct {
		Messages []struct{ Content json.RawMessage }
	}
	err = json.Unmarshal(request, &parsed)
	for _, message := range parsed.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // A plain string holds no result.
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, block.Content)
			}
		}
	}
	return results, err
}
