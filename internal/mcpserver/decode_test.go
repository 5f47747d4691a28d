package mcpserver_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"bulkhead/internal/mcpserver"
)

func TestArgumentsAreCoercedByTheirDeclaredType(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	for _, c := range []struct{ sent, want string }{
		{`{"text":"a"}`, `{"text":"a","depth":1}`},
		{`{"text":"a","depth":null,"loud":null}`, `{"text":"a","depth":1}`},
		{`{"text":"a","depth":" 3 ","ratio":"0.5","loud":"False"}`, `{"text":"a","depth":3,"ratio":0.5,"loud":false}`},
		{`{"text":12,"depth":2.0}`, `{"text":"12","depth":2}`},
		{`{"text":" [1] ","depth":0}`, `{"text":" [1] "}`},
		{`{"text":"","paths":"[\"a\",\"b\"]"}`, `{"text":"","depth":1,"paths":["a","b"]}`},
		{`{"text":"","paths":"[id].tsx"}`, `{"text":"","depth":1,"paths":["[id].tsx"]}`},
		{`{"text":"","paths":"null"}`, `{"text":"","depth":1,"paths":["null"]}`},
		{`{"text":"","changes":{"old_string":"x","replaceAll":"true"}}`, `{"text":"","depth":1,"changes":[{"oldText":"x","replaceAll":true}]}`},
		{`{"text":"","changes":"[{\"oldText\":\"x\"}]"}`, `{"text":"","depth":1,"changes":[{"oldText":"x"}]}`},
		{`{"text":"","options":{"SIZE":4}}`, `{"text":"","depth":1,"options":{"SIZE":"4"}}`},
		{`"{\"text\":\"a\"}"`, `{"text":"a","depth":1}`},
	} {
		if got := f.call(t, "echo", c.sent); got.Text != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sent, got.Text, c.want)
		}
	}
}

func TestBadArgumentsAreNamedWithTheFix(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	for _, c := range []struct{ sent, want string }{
		{``, "text is missing. The valid arguments are: text (required), depth,"},
		{`{"text":"a","Depth":1}`, `unknown argument "Depth". The valid arguments are: text (required), depth,`},
		{`{"text":"a","changes":[{"oldText":"x"},{"new":1}]}`, `unknown argument "changes[1].new"`},
		{`{"text":"a","changes":[{"oldText":"x","old_string":"y"}]}`, "changes[0].oldText is given under two names"},
		{`{"text":{"a":1}}`, "text must be a JSON string"},
		{`{"text":"a","depth":1.5}`, "depth must be a JSON integer"},
		{`{"text":"a","depth":1e300}`, "depth must be a JSON integer"},
		{`{"text":"a","ratio":"NaN"}`, "ratio must be a JSON number"},
		{`{"text":"a","loud":"maybe"}`, "loud must be a JSON boolean"},
		{`{"text":"a","paths":[null]}`, "paths[0] must be a JSON string"},
		{`{"text":"a","depth":10}`, "depth is 10. It must be at most 9."},
		{`{"text":"a","depth":-1}`, "It must be at least 0."},
		{`{"text":"a","paths":["1","2","3","4"]}`, "the length of paths is 4"},
		{`{"text":"a","changes":[` + strings.Repeat("0,", 10_000) + `0]}`, "the length of changes is 10001. It must be at most 10000."},
		{`{"text":"a","mode":"w"}`, "Use one of: write, append."},
		{`[1]`, "the arguments must be a JSON object"},
	} {
		got := f.call(t, "echo", c.sent)
		if !got.Failed {
			t.Errorf("%s was accepted", c.sent)
		}
		contains(t, got.Text, "INVALID_ARGUMENT: ", c.want)
	}
}

func TestSchemaIsFlatAndInDeclaredOrder(t *testing.T) {
	tool := mcpserver.Declare(mcpserver.Spec{}, func(context.Context, *mcpserver.Call, echoArgs) (mcpserver.Reply, error) {
		return mcpserver.Reply{}, nil
	})
	want := `{"type":"object","properties":{"text":{"type":"string","description":"What to say"},` +
		`"depth":{"type":"integer","default":1,"minimum":0,"maximum":9},"ratio":{"type":"number"},"loud":{"type":"boolean"},` +
		`"mode":{"type":"string","enum":["write","append"]},"paths":{"type":"array","items":{"type":"string"},"maxItems":3},` +
		`"changes":{"type":"array","items":{"type":"object","properties":{"oldText":{"type":"string"},"replaceAll":{"type":"boolean"}},"required":["oldText"]},"maxItems":10000},` +
		`"options":{"type":"object","additionalProperties":{"type":"string"}}},"required":["text"]}`
	if got := string(must(json.Marshal(tool.Schema()))); got != want {
		t.Errorf("got %s", got)
	}
}

// Any JSON is either refused as invalid, or decoded to a value that decodes to itself.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"text":"a","depth":"3"}`, `{"text":1,"paths":"[\"a\"]","changes":"{\"old_string\":\"\"}"}`, `"{}"`, `[]`, `{"options":"{\"a\":true}","text":""}`} {
		f.Add(seed)
	}
	server := newFixture(mcpserver.Options{MaxReply: 1 << 30})
	f.Fuzz(func(t *testing.T, args string) {
		if !json.Valid([]byte(args)) {
			t.Skip()
		}
		first := server.call(t, "echo", args)
		if first.Failed {
			contains(t, first.Text, "INVALID_ARGUMENT: ")
			return
		}
		// A depth of zero is left out of the echo, and comes back as the default.
		if second := server.call(t, "echo", first.Text); strings.Contains(first.Text, `,"depth":`) && second.Text != first.Text {
			t.Errorf("%s became %s, then %s", args, first.Text, second.Text)
		}
	})
}
