// Command model stands in for the APIs of Anthropic, OpenAI and Google. It asks for the tool
// calls in its script, one a turn, and then ends its turn.
//
//	model ADDRESS '[{"name": "TOOL", "input": {...}}, ...]' [LOG COMMAND...]
//
// With a COMMAND, it runs that while it serves, exits with its code, and appends each request to
// the file LOG. GET /last gives the last request to Anthropic's API, and the results in it.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
)

type toolCall struct {
	Name string
	// Namespace is the group of tools that has it, in OpenAI's API.
	Namespace string
	// Input is an object, or a string for a tool that takes plain text.
	Input json.RawMessage
	// Prompt limits the call to a conversation that holds this text. A conversation follows the
	// first prompt of the script that it holds, so a sub-agent's calls go after its parent's.
	Prompt string

	id string
}

type script []toolCall

// next returns the first call that a conversation has not made, or nil if it has made them all.
func (s script) next(request []byte) *toolCall {
	first := slices.IndexFunc(s, func(call toolCall) bool { return bytes.Contains(request, []byte(call.Prompt)) })
	for i, call := range s {
		call.id = fmt.Sprintf("toolu_%d_%d_", os.Getpid(), i) // A resumed conversation holds the ids of an earlier process.
		if first >= 0 && call.Prompt == s[first].Prompt && !bytes.Contains(request, []byte(call.id)) {
			return &call
		}
	}
	return nil
}

// An api writes the events of one answer, which makes call unless that is nil.
type api func(w io.Writer, request []byte, call *toolCall) error

func (s script) serve(answer api, requests io.Writer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			_, err = fmt.Fprintf(requests, "%s\n", body)
		}
		if err == nil {
			w.Header().Set("Content-Type", "text/event-stream")
			err = answer(w, body, s.next(body))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

func main() {
	var calls script
	check(json.Unmarshal([]byte(os.Args[2]), &calls))
	listener, err := net.Listen("tcp", os.Args[1])
	check(err)
	requests := io.Discard
	if len(os.Args) > 4 {
		requests, err = os.OpenFile(os.Args[3], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		check(err)
		go runAndExit(os.Args[4:])
	}
	var claude anthropic
	http.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /last", claude.serveLast)
	http.HandleFunc("POST /v1/messages", calls.serve(claude.answer, requests))
	http.HandleFunc("POST /v1/responses", calls.serve(answerAsOpenAI, requests))
	http.HandleFunc("POST /v1beta/models/", calls.serve(answerAsGoogle, requests))
	check(http.Serve(listener, nil))
}

func runAndExit(argv []string) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is meant for the command.
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

// event writes one server-sent event, whose data is an object with a type and further members.
func event(w io.Writer, kind, members string) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, members)
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
