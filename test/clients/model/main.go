// Command model stands in for Anthropic's Messages API. It asks for the tool
// calls in its script, one a turn, and then says back every result that it was
// sent, which shows what a real model would have seen. As Gemini's API, it says
// back the names of the tools that it was offered. GET /last gives the last request
// to the Messages API, and the results in it.
//
//	model ADDRESS '[{"name": "TOOL", "input": {...}}, ...]'
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
)

type toolCall struct {
	Name  string
	Input json.RawMessage
}

type request struct {
	Messages []struct{ Content json.RawMessage }
}

func (r request) results() (results []json.RawMessage) {
	for _, message := range r.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // a plain string holds no result
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, block.Content)
			}
		}
	}
	return results
}

type received struct {
	Request json.RawMessage
	Results []json.RawMessage
}

func main() {
	var script []toolCall
	if err := json.Unmarshal([]byte(os.Args[2]), &script); err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	var last atomic.Pointer[received]
	http.HandleFunc("GET /last", func(w http.ResponseWriter, _ *http.Request) {
		out := json.NewEncoder(w)
		out.SetEscapeHTML(false) // Escapes would change the sizes.
		_ = out.Encode(last.Load())
	})
	http.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) {
		var req request
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, json.Unmarshal(body, &req)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		last.Store(&received{body, req.results()})
		w.Header().Set("Content-Type", "text/event-stream")
		answer(w, script, req.results())
	})
	http.HandleFunc("POST /v1beta/models/", nameTools)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}

func answer(w io.Writer, script []toolCall, results []json.RawMessage) {
	event := func(kind, members string) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, members)
	}
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // strings always encode
		return quoted
	}
	turn := strconv.Itoa(len(results))
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quote(fmt.Sprintf("%s", results))), "end_turn"
	if len(results) < len(script) {
		call := script[len(results)]
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, turn, call.Name)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(string(call.Input))), "tool_use"
	}
	event("message_start", `,"message":{"id":"msg_`+turn+`","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`)
	event("content_block_start", `,"index":0,"content_block":`+block)
	event("content_block_delta", `,"index":0,"delta":`+delta)
	event("content_block_stop", `,"index":0`)
	event("message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}`)
	event("message_stop", "")
}

func nameTools(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Tools []struct {
			FunctionDeclarations []struct{ Name string }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[{"text":%q}]},"finishReason":"STOP"}]}`+"\n\n", fmt.Sprint(req.Tools))
}
