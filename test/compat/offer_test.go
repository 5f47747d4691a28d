package compat_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestWhatAReleaseOfferedIsStillOffered(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) { expectKept(t, release, describeOffer) })
}

// describeOffer finds all that can be seen of a version without a Docker engine.
func describeOffer(t *testing.T, v version) surface {
	s, a := newSurface(), newAccount(t, v, append(rig.Environment(t), "DOCKER_HOST=unix://"+t.TempDir()+"/none"))
	// Help does not list the last two, but hostctl and its image depend on them.
	for _, command := range []string{"bulkhead", "hostctl", "bulkhead relay", "hostctl health"} {
		s.addCommand(a, strings.Fields(command))
	}
	s.addSource(t, v)

	manifest := rig.JSON[struct{ Options json.RawMessage }](t, rig.Read(t, v.feature(), "devcontainer-feature.json"))
	s.schemas["feature options"] = parseSchema(t, `{"properties":`+string(manifest.Options)+`}`)

	s.addTools(t, rig.Stdio(t, a.command("hostctl", "serve")), "by hostctl")
	for _, selection := range []string{"default", "all", "aibd", "devout"} {
		s.addTools(t, rig.Stdio(t, a.command("bulkhead", "stdio", "--shell", "--tools", selection)), "by "+selection)
	}
	s.addAgentResults(a)
	return s
}

var (
	subcommandHelp = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
	aliasesHelp    = regexp.MustCompile(`Aliases:\n\s+(.*)`)
	flagHelp       = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+).*?(?:\(default ([^)]*)\))?$`)
)

// addCommand reads a command's help, and that of each command below it.
func (s surface) addCommand(a account, words []string) {
	result := rig.Run(a.t, a.command(words[0], slices.Concat(words[1:], []string{"--help"})...))
	name, help := strings.Join(words, " "), result.Stdout
	if !strings.Contains(help, "Usage:\n  "+name) {
		return
	}
	s.facts["command "+name] = ""
	if aliases := aliasesHelp.FindStringSubmatch(help); aliases != nil {
		for alias := range strings.SplitSeq(aliases[1], ", ") {
			s.facts["command "+strings.Join(words[:len(words)-1], " ")+" "+alias] = ""
		}
	}
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, flag := range flagHelp.FindAllStringSubmatch(flags, -1) {
		short, long, defaultValue := flag[1], flag[2], flag[3]
		s.facts["flag "+name+" "+long] = strings.Trim(defaultValue, `"`)
		if short != "" {
			s.facts["flag "+name+" "+short] = long
		}
	}
	for _, subcommand := range subcommandHelp.FindAllStringSubmatch(help, -1) {
		s.addCommand(a, slices.Concat(words, subcommand[1:]))
	}
}

// addSource reads what a binary cannot be asked for: its variables, and the
// result fields that only a rare event fills in, such as a pause by the guard.
func (s surface) addSource(t *testing.T, v version) {
	rig.Must(t, fs.WalkDir(os.DirFS(v.source), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (strings.HasSuffix(path, "test") || path == ".git"):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			for line := range strings.Lines(rig.Read(t, v.source, path)) {
				s.addSourceLine(path, line)
			}
		}
		return nil
	}))
}

var (
	variableCall = regexp.MustCompile(`os\.(?:Getenv|LookupEnv)\("([A-Z_]+)"\)`)
	variableTag  = regexp.MustCompile(`\b(env|older):"([A-Z_]+)"`)
	defaultTag   = regexp.MustCompile(`envDefault:"([^"]*)"`)
	jsonTag      = regexp.MustCompile(`json:"(\w+)`)
)

func (s surface) addSourceLine(path, line string) {
	program, _, _ := strings.Cut(path, "/")
	if field := jsonTag.FindStringSubmatch(line); field != nil && strings.Contains(path, "/tools/") {
		s.facts["field of a tool of "+program+" "+field[1]] = ""
	}
	for _, call := range variableCall.FindAllStringSubmatch(line, -1) {
		s.facts["variable "+call[1]] = ""
	}
	for _, tag := range variableTag.FindAllStringSubmatch(line, -1) {
		name := tag[2]
		if tag[1] == "env" && program == "agent" {
			name = "BULKHEAD_" + name
		}
		s.facts["variable "+name] = ""
		if value := defaultTag.FindStringSubmatch(line); value != nil {
			s.facts["default of "+name] = value[1]
		}
	}
}

// addTools records what a server lists: its tools, prompts and resources.
func (s surface) addTools(t *testing.T, session *rig.Session, selection string) {
	for tool, err := range session.Tools(t.Context(), nil) {
		rig.Must(t, err)
		arguments, err := json.Marshal(tool.InputSchema)
		rig.Must(t, err)
		s.schemas[tool.Name] = parseSchema(t, string(arguments))
		s.facts["listed "+selection+" "+tool.Name] = ""
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			s.facts["read-only hint of "+tool.Name] = ""
		}
	}
	offers := session.InitializeResult().Capabilities
	if offers.Prompts != nil {
		for prompt, err := range session.Prompts(t.Context(), nil) {
			rig.Must(t, err)
			arguments := &schema{Properties: map[string]*schema{}}
			for _, argument := range prompt.Arguments {
				if arguments.Properties[argument.Name] = (&schema{}); argument.Required {
					arguments.Required = append(arguments.Required, argument.Name)
				}
			}
			s.schemas["prompt "+prompt.Name] = arguments
		}
	}
	if offers.Resources != nil {
		for resource, err := range session.Resources(t.Context(), nil) {
			rig.Must(t, err)
			s.facts["resource "+resource.URI] = resource.MIMEType
		}
	}
}
