package compat_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// surface is what a version offers to its users.
type surface struct {
	// facts maps a thing, such as a flag, to what must stay true of it, such as its default.
	facts map[string]string
	// schemas holds the arguments of each tool, and the feature's options.
	schemas map[string]*schema
}

func newSurface() surface { return surface{map[string]string{}, map[string]*schema{}} }

// breaks lists what a user of s would miss in now. Additions are no break, and
// neither are the limits in allowed, which are written as in new-limits.txt.
func (s surface) breaks(now surface, allowed []string) (found []string) {
	for thing, was := range s.facts {
		if is, kept := now.facts[thing]; !kept {
			found = append(found, thing+" was removed")
		} else if is != was {
			found = append(found, fmt.Sprintf("%s changed from %q to %q", thing, was, is))
		}
	}
	for name, was := range s.schemas {
		found = append(found, was.breaks(name, now.schemas[name], allowed)...)
	}
	slices.Sort(found)
	return found
}

// expectKept fails the test for each thing that a release offered and today's build does not.
func expectKept(t *testing.T, release version, describe func(*testing.T, version) surface) {
	was := describe(t, release)
	t.Logf("the release has %d facts and %d schemas", len(was.facts), len(was.schemas))
	for _, broken := range was.breaks(describe(t, today(t)), readList(t, "new-limits.txt")) {
		t.Error(broken)
	}
}

// addFields records the path and the type of each field in a JSON result. Other text has no fields.
func (s surface) addFields(path, result string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch result = strings.TrimSpace(result); {
	case !json.Valid([]byte(result)) || result == "null":
	case json.Unmarshal([]byte(result), &object) == nil:
		s.facts[path] = "object"
		for name, value := range object {
			s.addFields(path+"."+name, string(value))
		}
	case json.Unmarshal([]byte(result), &list) == nil:
		s.facts[path] = "array"
		for _, item := range list {
			s.addFields(path+"[]", string(item))
		}
	case result[0] == '"':
		s.facts[path] = "string"
	case result == "true" || result == "false":
		s.facts[path] = "boolean"
	default:
		s.facts[path] = "number"
	}
}

// schema is the part of JSON Schema that Bulkhead uses.
type schema struct {
	Type, Description            string
	Default                      json.RawMessage
	Enum, Required               []string
	Properties                   map[string]*schema
	Items, AdditionalProperties  *schema
	Minimum, MinItems, MinLength *float64
	Maximum, MaxItems, MaxLength *float64
}

// parseSchema fails on a keyword that it does not know, since that could narrow an argument unnoticed.
func parseSchema(t *testing.T, text string) *schema {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	parsed := &schema{}
	if err := decoder.Decode(parsed); err != nil {
		t.Fatalf("teach the comparison this schema: %v in %s", err, text)
	}
	return parsed
}

// breaks lists the ways in which now refuses, or reads differently, what s accepted.
func (s *schema) breaks(path string, now *schema, allowed []string) (found []string) {
	if s == nil {
		return nil
	}
	if now == nil {
		return []string{path + " was removed"}
	}
	report := func(format string, args ...any) { found = append(found, path+" "+fmt.Sprintf(format, args...)) }
	if now.Type != s.Type && (s.Type != "integer" || now.Type != "number") {
		report("changed its type from %s to %s", s.Type, now.Type)
	}
	if s.Default != nil && string(now.Default) != string(s.Default) {
		report("changed its default from %s to %s", s.Default, now.Default)
	}
	if now.Enum != nil && (s.Enum == nil || len(without(s.Enum, now.Enum)) > 0) {
		report("now takes only %q", now.Enum)
	}
	for _, name := range without(now.Required, s.Required) {
		report("now requires %s", name)
	}
	for _, limit := range s.tightenedIn(now) {
		isSize := strings.HasPrefix(limit, "maxItems ") || strings.HasPrefix(limit, "maxLength ")
		if !isSize || !slices.Contains(allowed, path+" "+limit) {
			report("%s is a new or tighter limit", limit)
		}
	}
	for name, property := range s.Properties {
		found = append(found, property.breaks(path+"."+name, now.Properties[name], allowed)...)
	}
	return slices.Concat(found, s.Items.breaks(path+"[]", now.Items, allowed), s.AdditionalProperties.breaks(path+".*", now.AdditionalProperties, allowed))
}

// tightenedIn lists the limits of now that are new or stricter, as a keyword and its value.
func (s *schema) tightenedIn(now *schema) (limits []string) {
	for keyword, limit := range map[string]struct{ was, is *float64 }{
		"minimum": {s.Minimum, now.Minimum}, "minItems": {s.MinItems, now.MinItems}, "minLength": {s.MinLength, now.MinLength},
		"maximum": {s.Maximum, now.Maximum}, "maxItems": {s.MaxItems, now.MaxItems}, "maxLength": {s.MaxLength, now.MaxLength},
	} {
		upper := strings.HasPrefix(keyword, "max")
		if limit.is != nil && (limit.was == nil || (upper && *limit.is < *limit.was) || (!upper && *limit.is > *limit.was)) {
			limits = append(limits, fmt.Sprintf("%s %.10g", keyword, *limit.is))
		}
	}
	return limits
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
}

func TestTheComparisonReportsEachKindOfNarrowing(t *testing.T) {
	const was = `{"type":"object","required":["a"],"properties":{
		"a":{"type":"array","maxItems":9,"items":{"type":"string"}},
		"n":{"type":"integer","default":1,"minimum":0},
		"e":{"type":"string","enum":["x","y"]}}}`
	allowed := []string{"tool.a[] maxLength 100", "tool.n maximum 5"}
	for _, c := range []struct{ old, new, want string }{
		{`"e":`, `"renamed":`, "tool.e was removed"},
		{`["a"]`, `["a","n"]`, "tool now requires n"},
		{`"integer"`, `"string"`, "tool.n changed its type from integer to string"},
		{`"default":1`, `"default":2`, "tool.n changed its default from 1 to 2"},
		{`"x","y"`, `"x"`, `tool.e now takes only ["x"]`},
		{`{"type":"string"}`, `{"type":"string","enum":["x"]}`, `tool.a[] now takes only ["x"]`},
		{`"minimum":0`, `"minimum":1`, "tool.n minimum 1 is a new or tighter limit"},
		{`"maxItems":9`, `"maxItems":8`, "tool.a maxItems 8 is a new or tighter limit"},
		// An exception holds for its own argument and value, and only for a size.
		{`{"type":"string"}`, `{"type":"string","maxLength":100}`, ""},
		{`{"type":"string"}`, `{"type":"string","maxLength":99}`, "tool.a[] maxLength 99 is a new or tighter limit"},
		{`"enum"`, `"maxLength":100,"enum"`, "tool.e maxLength 100 is a new or tighter limit"},
		{`"minimum":0`, `"minimum":0,"maximum":5`, "tool.n maximum 5 is a new or tighter limit"},
		// These only widen.
		{`"maxItems":9`, `"maxItems":10`, ""},
		{`"required":["a"],`, ``, ""},
		{`"x","y"`, `"x","y","z"`, ""},
		{`"integer"`, `"number"`, ""},
		{`"e":`, `"added":{"type":"string"},"e":`, ""},
	} {
		now := parseSchema(t, strings.Replace(was, c.old, c.new, 1))
		if got := strings.Join(parseSchema(t, was).breaks("tool", now, allowed), "; "); got != c.want {
			t.Errorf("%s in place of %s: got %q, want %q", c.new, c.old, got, c.want)
		}
	}
}

// This also shows that each kind of thing is found in a real release.
func TestTheComparisonReportsWhatIsTakenFromARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		was := describeOffer(t, release)
		for _, thing := range []string{
			"command bulkhead undo", "command hostctl provider ls", "flag bulkhead serve --max-reply", "flag hostctl logs -f",
			"variable BULKHEAD_SHELL", "variable HOSTCTL_PULL", "variable DOCKER_HOST", "route GET /metrics", "route POST /api/git_log",
			"result of shell_exec.exitCode", "field of a tool of agent ports", "listed by default git_diff", "git_diff", "devpod_ssh", "feature options",
		} {
			now := surface{maps.Clone(was.facts), maps.Clone(was.schemas)}
			delete(now.facts, thing)
			delete(now.schemas, thing)
			if got := was.breaks(now, nil); !slices.Equal(got, []string{thing + " was removed"}) {
				t.Errorf("without %s, the comparison reports %q", thing, got)
			}
		}
		now := surface{maps.Clone(was.facts), was.schemas}
		now.facts["flag bulkhead serve --max-reply"] = "1KiB"
		rig.Contains(t, strings.Join(was.breaks(now, nil), ""), `--max-reply changed from "32KiB" to "1KiB"`)
	})
}
