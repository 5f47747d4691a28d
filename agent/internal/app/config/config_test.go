package config_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"bulkhead/agent/internal/app/config"
)

type sources struct {
	flags []string
	env   map[string]string
	file  string
}

func (s sources) parse(t *testing.T) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse(s.flags); err != nil {
		t.Fatal(err)
	}
	return flags
}

func (s sources) load(t *testing.T) (config.Settings, error) {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(s.file), 0o644); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Sources{Flags: s.parse(t), Getenv: func(name string) string { return s.env[name] }, File: path})
}

func (s sources) mustLoad(t *testing.T) config.Settings {
	t.Helper()
	settings, err := s.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestDefaultsAreTheSafeOnes(t *testing.T) {
	s := sources{}.mustLoad(t)
	if s.Listen != "127.0.0.1:3001" || s.NoAuth || s.Shell || s.RecursiveDelete || !s.Pace || !s.Checkpoints ||
		s.Sandbox != "auto" || s.MaxFileSize != 10<<20 || s.MaxReply != 32<<10 || s.MemoryBudget != 0 || s.LogLevel != slog.LevelInfo {
		t.Errorf("%+v", s)
	}
}

func TestEachSourceBeatsTheNext(t *testing.T) {
	from := sources{env: map[string]string{"BULKHEAD_LOW_MEMORY_MB": ""}}
	for want, add := range []func(){
		func() { from.file = "BULKHEAD_LOW_MEMORY_MB=9\nBULKHEAD_LOW_MEMORY_MB=0\n" },
		func() { from.file = "BULKHEAD_FLAGS=--low-memory-mb '1'\n" + from.file },
		func() { from.env["CONTEXT_GUARD_LOW_MEMORY_MB"] = "2" },
		func() { from.env["BULKHEAD_LOW_MEMORY_MB"] = "3" },
		func() { from.flags = []string{"--low-memory-mb=4"} },
	} {
		add()
		if got := from.mustLoad(t).LowMemoryMB; got != float64(want) {
			t.Errorf("got %v, want %d", got, want)
		}
	}
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	t.Setenv("HOME", "/home/dev")
	s := sources{
		flags: []string{"--root=/a:b", "--root", "~/c", "--hide=*.{pem,key}", "--pace=off", "--listen=8080", "--allowed-extensions=.go, .md", "--allowed-extensions=txt"},
		env: map[string]string{
			"BULKHEAD_SHELL": "Yes", "BULKHEAD_WRITABLE": "/x: /y:", "BULKHEAD_MEMORY_BUDGET": " 1.5g ",
			"BULKHEAD_ALLOW_ORIGIN": "http://LOCALHOST:6274/", "CONTEXT_GUARD_LOG_LEVEL": "WARNING",
		},
	}.mustLoad(t)
	lists := slices.Concat(s.Roots, s.Hide, s.AllowedExtensions, s.Writable, s.AllowOrigins)
	if want := []string{"/a:b", "/home/dev/c", "*.{pem,key}", ".go", ".md", "txt", "/x", "/y", "http://localhost:6274"}; !slices.Equal(lists, want) {
		t.Errorf("lists = %q", lists)
	}
	if !s.Shell || s.Pace || s.Listen != "127.0.0.1:8080" || s.MemoryBudget != 1536<<20 || s.LogLevel != slog.LevelWarn {
		t.Errorf("%+v", s)
	}
}

func TestAConfigFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "BULKHEAD_CONFIG_VERSION=1\nBULKHEAD_ROOT=/my work\nBULKHEAD_FLAGS=--shell --hide 'a b'\n"
	want := sources{file: clean}.mustLoad(t)
	if !want.Shell || want.Roots[0] != "/my work" || want.Hide[0] != "a b" {
		t.Fatalf("%+v", want)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide, strings.ReplaceAll("# a\n"+clean, "\n", "\r"), "# caf\xe9\n\n" + strings.TrimSpace(clean), strings.ReplaceAll(clean, "=", " = ")} {
		if got := (sources{file: saved}).mustLoad(t); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", saved, got)
		}
	}
}

func TestABadSettingIsNamedWhereItWasGiven(t *testing.T) {
	for want, from := range map[string]sources{
		`--max-reply cannot be "lots". Give a size`:           {flags: []string{"--max-reply=lots"}},
		`--memory-budget cannot be "512". Give at least 16`:   {flags: []string{"--memory-budget=512"}},
		`--mode cannot be "plan". Give mcpAct or mcpPlan.`:    {flags: []string{"--mode=plan"}},
		`--listen cannot be "0.0.0.0:1". With --no-auth`:      {flags: []string{"--no-auth", "--listen=0.0.0.0:1"}},
		`--listen cannot be ":1". With --no-auth`:             {flags: []string{"--no-auth", "--listen=:1"}},
		`--listen cannot be "99999"`:                          {flags: []string{"--listen=99999"}},
		`--allow-origin cannot be "*"`:                        {flags: []string{"--allow-origin=*"}},
		`BULKHEAD_SHELL cannot be "/bin/sh". Give true or`:    {env: map[string]string{"BULKHEAD_SHELL": "/bin/sh"}},
		`CONTEXT_GUARD_MAX_FILES cannot be "1.5". Give a who`: {env: map[string]string{"CONTEXT_GUARD_MAX_FILES": "1.5"}},
		`BULKHEAD_TOKEN is not valid. It goes in URLs`:        {env: map[string]string{"BULKHEAD_TOKEN": "a/secret"}},
		`line 2) cannot be "on". Give auto`:                   {file: "\nBULKHEAD_SANDBOX=on"},
		`"BULKHEAD_SHEL" is not a setting`:                    {file: "BULKHEAD_SHEL=1"},
		`has format "2", and this agent reads format 1`:       {file: "BULKHEAD_CONFIG_VERSION=2"},
		`unknown flag: --nope`:                                {file: "BULKHEAD_FLAGS=--nope"},
		`the value of BULKHEAD_HIDE is in quotes`:             {file: `BULKHEAD_HIDE="secrets/**"`},
		`a comment follows the value of BULKHEAD_PROTECT`:     {file: "BULKHEAD_PROTECT=deploy # ours"},
		`UTF-16 without a byte order mark`:                    {file: "#\x00\n\x00"},
		`--scan-max-seconds cannot be "inf"`:                  {flags: []string{"--scan-max-seconds=inf"}},
		`--low-disk-mb cannot be "1e15"`:                      {flags: []string{"--low-disk-mb=1e15"}},
		`"shell" is not a flag`:                               {file: "BULKHEAD_FLAGS=shell"},
	} {
		if _, err := from.load(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestGivenFlagsMeanTheSameWhenPassedOn(t *testing.T) {
	from := sources{flags: []string{"--root", "/a b", "--root=/c", "--shell", "--tools", "x,y", "--pace=false"}}
	if again := (sources{flags: config.FlagArgs(from.parse(t))}); !reflect.DeepEqual(again.mustLoad(t), from.mustLoad(t)) {
		t.Errorf("passed on as %q", again.flags)
	}
}

func TestTheFilesystemRootIsNeverTheDefault(t *testing.T) {
	t.Chdir("/")
	if _, err := (config.Settings{}).WithRoots(); err == nil || !strings.Contains(err.Error(), "--root") {
		t.Errorf("error = %v", err)
	}
}

func TestHideRulesAddUpWhereOtherListsReplace(t *testing.T) {
	s := sources{
		file: "BULKHEAD_HIDE=a\nBULKHEAD_ROOT=/a", env: map[string]string{"BULKHEAD_HIDE": "b"}, flags: []string{"--hide=c", "--root=/c"},
	}.mustLoad(t)
	if got := slices.Concat(s.Hide, s.Roots); !slices.Equal(got, []string{"a", "b", "c", "/c"}) {
		t.Errorf("lists = %q", got)
	}
}

func TestAnEmptyFlagIsNotTakenForItsDefault(t *testing.T) {
	if err := (sources{}).parse(t).Set("root", ""); err == nil {
		t.Error("an empty root was accepted")
	}
}
