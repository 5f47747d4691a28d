package mcpserver_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type change struct {
	Old string `json:"oldText" alias:"old_string"`
	All bool   `json:"replaceAll,omitempty"`
}

type echoArgs struct {
	Text    string            `json:"text" doc:"What to say"`
	Depth   int               `json:"depth,omitempty" default:"1" min:"0" max:"9"`
	Ratio   float64           `json:"ratio,omitempty"`
	Loud    *bool             `json:"loud,omitempty"`
	Mode    string            `json:"mode,omitempty" enum:"write,append"`
	Paths   []string          `json:"paths,omitempty" max:"3"`
	Changes []change          `json:"changes,omitempty"`
	Options map[string]string `json:"options,omitempty"`
}

type sayArgs struct {
	Text   string `json:"text"`
	Notice string `json:"notice,omitempty"`
}

// fixture is a server with a tool of each kind.
type fixture struct {
	*mcpserver.Server
	mode *mcpserver.Switch
	// started and ended report on calls of wait, which runs until cancelled or released.
	started, ended chan struct{}
	release        chan struct{}
}

func newFixture(options mcpserver.Options) *fixture {
	f := &fixture{mode: options.Mode, started: make(chan struct{}, 2000), ended: make(chan struct{}, 2000), release: make(chan struct{})}
	plain := func(spec mcpserver.Spec, run func(context.Context, *mcpserver.Call) (mcpserver.Reply, error)) mcpserver.Tool {
		return mcpserver.Declare(spec, func(ctx context.Context, call *mcpserver.Call, _ struct{}) (mcpserver.Reply, error) {
			return run(ctx, call)
		})
	}
	done := func(context.Context, *mcpserver.Call) (mcpserver.Reply, error) { return mcpserver.Text("done"), nil }
	unlisted, withheld := plain(mcpserver.Spec{Name: "older"}, done), plain(mcpserver.Spec{Name: "off"}, done)
	unlisted.Unlisted, withheld.Withheld = true, fault.New("TOOL_DISABLED", "it is off").Next("Pass --on.")

	options.Name = "fixture"
	options.ToolSet.Tools = []mcpserver.Tool{
		unlisted, withheld,
		plain(mcpserver.Spec{Name: "mutate", Effect: mcpserver.Changes}, done),
		plain(mcpserver.Spec{Name: "control", Effect: mcpserver.Controls}, done),
		plain(mcpserver.Spec{Name: "caller"}, func(_ context.Context, call *mcpserver.Call) (mcpserver.Reply, error) {
			return mcpserver.Text(call.Caller.Transport + " " + call.Caller.Client + " " + call.Caller.Connection), nil
		}),
		plain(mcpserver.Spec{Name: "panic"}, func(context.Context, *mcpserver.Call) (mcpserver.Reply, error) { panic("private detail") }),
		plain(mcpserver.Spec{Name: "wait"}, func(ctx context.Context, call *mcpserver.Call) (mcpserver.Reply, error) {
			defer func() { f.ended <- struct{}{} }()
			call.Progress("waiting")
			f.started <- struct{}{}
			select {
			case <-ctx.Done():
				call.Progress("ending")
				return mcpserver.Reply{}, ctx.Err()
			case <-f.release:
				return mcpserver.Text("released"), nil
			}
		}),
		mcpserver.Declare(mcpserver.Spec{Name: "echo", Description: "Says <b>it</b> back."}, func(_ context.Context, _ *mcpserver.Call, args echoArgs) (mcpserver.Reply, error) {
			return mcpserver.JSON(args)
		}),
		mcpserver.Declare(mcpserver.Spec{Name: "say", JSONErrors: true}, func(_ context.Context, _ *mcpserver.Call, args sayArgs) (mcpserver.Reply, error) {
			return mcpserver.Reply{Text: args.Text, Notices: []string{args.Notice}}, nil
		}),
	}
	f.Server = mcpserver.New(options)
	return f
}

func (f *fixture) call(t testing.TB, tool, args string) mcpserver.Reply {
	reply, _ := f.Call(t.Context(), mcpserver.Request{Tool: tool, Args: json.RawMessage(args)})
	return reply
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from: %.600s", want, text)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func onRecord(ended func(mcpserver.Record)) func(context.Context, mcpserver.Caller) (context.Context, func(mcpserver.Record)) {
	return func(ctx context.Context, _ mcpserver.Caller) (context.Context, func(mcpserver.Record)) {
		return ctx, ended
	}
}
