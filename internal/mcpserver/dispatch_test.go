package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

func TestPlanModeRefusesOnlyToolsThatMutate(t *testing.T) {
	steps := 0
	f := newFixture(mcpserver.Options{
		Mode: mcpserver.NewSwitch(mcpserver.Plan, false, nil),
		Step: func(ctx context.Context, _ *mcpserver.Call, run func(context.Context) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
			steps++
			return run(ctx)
		},
	})
	contains(t, f.call(t, "mutate", "").Text, "PLAN_MODE: ", "set_mode")
	contains(t, f.call(t, "control", "").Text, "done")
	if previous := must(f.mode.Set(mcpserver.Act, mcpserver.Caller{})); previous != mcpserver.Plan {
		t.Errorf("previous mode = %s", previous)
	}
	contains(t, f.call(t, "mutate", "").Text, "done")
	if steps != 1 {
		t.Errorf("%d steps were recorded for one mutation", steps)
	}
}

func TestReadOnlyIsACeiling(t *testing.T) {
	f := newFixture(mcpserver.Options{Mode: mcpserver.NewSwitch(mcpserver.Act, true, nil)})
	if _, err := f.mode.Set(mcpserver.Act, mcpserver.Caller{}); err == nil {
		t.Error("the ceiling was lifted")
	}
	contains(t, f.call(t, "mutate", "").Text, "READ_ONLY: ", "--read-only")
}

func TestAModeThatCannotBeSavedIsNotTaken(t *testing.T) {
	mode := mcpserver.NewSwitch(mcpserver.Act, false, func(_, _ mcpserver.Mode, _ mcpserver.Caller) error { return errors.New("disk full") })
	if _, err := mode.Set(mcpserver.Plan, mcpserver.Caller{}); err == nil || mode.Mode() != mcpserver.Act {
		t.Errorf("error %v, mode %s", err, mode.Mode())
	}
}

func TestEveryFailureHasACodeAndTheNotices(t *testing.T) {
	f := newFixture(mcpserver.Options{Notices: func(fault.Names) []string { return []string{"memory is short"} }})
	for tool, want := range map[string]string{
		"panic": "INTERNAL: panic failed: it hit a bug.",
		"off":   "TOOL_DISABLED: it is off. Pass --on.",
		"nope":  `UNKNOWN_TOOL: there is no tool named "nope".`,
		"say":   `{"status":"error","error":{"code":"INVALID_ARGUMENT","message":"the argument text is missing.`,
	} {
		reply := f.call(t, tool, "")
		if !reply.Failed || !strings.HasPrefix(reply.Text, want) || len(reply.Notices) != 1 {
			t.Errorf("%s: %+v", tool, reply)
		}
	}
}

func TestNoReplyExceedsTheLimitOrBreaksACharacterOrJSON(t *testing.T) {
	const limit = 2048
	f := newFixture(mcpserver.Options{MaxReply: limit})
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		runes := make([]rune, random.IntN(2500))
		for i := range runes {
			runes[i] = []rune("a\"\n\x01é世🙂")[random.IntN(7)]
		}
		return string(runes)
	}
	for range 200 {
		args := sayArgs{Text: text(), Notice: text()}
		said := f.call(t, "say", string(must(json.Marshal(args))))
		all := said.Text + strings.Join(said.Notices, "")
		if len(all) > limit || !utf8.ValidString(all) {
			t.Fatalf("%d bytes: %q", len(all), all)
		}
		if said.Text != args.Text {
			contains(t, said.Text, "more bytes were cut", "--max-reply")
		}
		echoed := f.call(t, "echo", string(must(json.Marshal(echoArgs{Text: args.Text}))))
		if len(echoed.Text) > limit || !json.Valid([]byte(echoed.Text)) {
			t.Fatalf("%d bytes: %s", len(echoed.Text), echoed.Text)
		}
	}
}

func TestCallsPastTheLimitsWaitOrAreRefusedButControlToolsWork(t *testing.T) {
	const running, waiting = 128, 1024
	f := newFixture(mcpserver.Options{})
	replies := make(chan mcpserver.Reply, running+waiting+1)
	var calls sync.WaitGroup
	for range running {
		calls.Go(func() { replies <- f.call(t, "wait", "") })
		<-f.started
	}
	for range waiting + 1 {
		calls.Go(func() { replies <- f.call(t, "wait", "") })
	}
	contains(t, (<-replies).Text, "BUSY: ")
	contains(t, f.call(t, "control", "").Text, "done")

	close(f.release)
	calls.Wait()
	for range running + waiting {
		contains(t, (<-replies).Text, "released")
	}
}

func TestACallThatIsCancelledWhileItWaitsGivesUpItsPlace(t *testing.T) {
	const running, waiting = 128, 1024
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(mcpserver.Options{})
		defer close(f.release)
		for range running {
			go f.call(t, "wait", "")
		}
		synctest.Wait()
		for range waiting + 1 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			if reply, _ := f.Call(ctx, mcpserver.Request{Tool: "wait"}); !strings.HasPrefix(reply.Text, "CANCELLED") {
				t.Fatal(reply.Text)
			}
		}
	})
}
