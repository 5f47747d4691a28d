// Package mcpserver turns typed tool declarations into a server. A declaration yields the
// tool's schema, annotations, mode rule, REST route and reference entry. Every call goes
// through Server.Call, whichever transport brought it. That finds the tool, decodes its
// arguments, applies the mode, records a step if the tool mutates, runs it, logs it and fits
// the reply to the budget.
//
// The agent and hostctl both serve through it, so it builds on every system.
package mcpserver

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"bulkhead/internal/fault"
)

// Effect is what a tool may do to the world. It sets the tool's annotations
// and whether plan mode refuses it.
type Effect int

// The effects, from least to most.
const (
	Reads    Effect = iota // changes nothing
	Controls               // changes only the server's own state; works in plan mode
	Adds                   // creates, but never overwrites or removes
	Changes                // may overwrite or remove
)

// Mutates reports whether plan mode refuses a tool with this effect.
func (e Effect) Mutates() bool { return e >= Adds }

// Spec is the part of a declaration that is not in the arguments' type.
type Spec struct {
	Name        string
	Title       string
	Description string
	Effect      Effect
	Idempotent  bool // a second identical call changes nothing more
	OpenWorld   bool // may reach beyond the container

	// UnlistedArguments are accepted, but left out of the schema to keep it short.
	UnlistedArguments []string

	// JSONErrors renders this tool's failures as
	// {"status":"error","error":{"code","message"}} in place of a line of text.
	JSONErrors bool
}

// Tool is a declared tool.
type Tool struct {
	Spec

	// Unlisted keeps a callable tool out of the tool list.
	Unlisted bool
	// Withheld, if set, keeps the tool out of the list and is the answer to every call to it,
	// so that the caller learns why it is off and how to turn it on.
	Withheld error

	params func() *param
	bind   func(args json.RawMessage, ignored []string) (handler, error)
}

type handler func(context.Context, *Call) (Reply, error)

// Call is what a handler may know about the call that it serves.
type Call struct {
	Tool   Spec
	Caller Caller
	// Budget is how many bytes of text the reply may hold. A handler fits its
	// own reply, since only it can say how to get the rest.
	Budget int
	// Planning is true in plan mode.
	Planning bool
	// Names gives the names of the flags and tools that this connection has, for advice.
	Names fault.Names

	progress func(message string)
}

// Progress tells the client that the call is still at work, if it asked to be
// told. It does nothing once the call is cancelled or the handler has returned.
func (c *Call) Progress(message string) {
	if c.progress != nil {
		c.progress(message)
	}
}

// Declare makes a tool whose arguments are the struct A. These field tags
// shape the schema and are enforced before run is called:
//
//	json:"name"            a required argument; with omitempty or omitzero, optional
//	doc:"..."              its description
//	default:"1"            its value when absent; a pointer field stays nil otherwise
//	min:"1" max:"9"        bounds on a number, or on the length of an array (10,000 by default)
//	enum:"a,b"             the strings that it may be
//	alias:"old_name"       other spellings that are accepted but not listed
//	content:"true"         a string that is exempt from the limit on a call's text
//
// The first use of the tool panics if A has no JSON schema.
func Declare[A any](spec Spec, run func(context.Context, *Call, A) (Reply, error)) Tool {
	// Most tools are never called, and the older ones are not even listed.
	params := sync.OnceValue(paramsOf[A])
	return Tool{
		Spec:   spec,
		params: params,
		bind: func(raw json.RawMessage, ignored []string) (handler, error) {
			args, err := decodeArguments[A](params(), raw, ignored)
			return func(ctx context.Context, call *Call) (Reply, error) { return run(ctx, call, args) }, err
		},
	}
}

// Listed reports whether clients are offered the tool.
func (t Tool) Listed() bool { return !t.Unlisted && t.Withheld == nil }

// Schema describes the tool's listed arguments.
func (t Tool) Schema() *jsonschema.Schema {
	if len(t.UnlistedArguments) == 0 {
		return t.params().Schema
	}
	schema := t.params().CloneSchemas()
	for _, name := range t.UnlistedArguments {
		delete(schema.Properties, name)
	}
	return schema
}
