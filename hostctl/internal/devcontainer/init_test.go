package devcontainer

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"bulkhead/internal/fault"
)

const published = "registry.example.test/bulkhead:1"

// tree writes files into a new folder, whose path has no links in it.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// completed returns what Init makes of a file's text.
func completed(t *testing.T, text string) string {
	t.Helper()
	config, err := parse("/project", "/project/.devcontainer.json", []byte(text))
	if err == nil {
		config, _, err = Setup{Feature: published, Memory: 4 << 30}.complete(config)
	}
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return string(config.Bytes())
}

func TestInitFollowsTheFilesLayout(t *testing.T) {
	const feature = `"` + published + `": { "strict": true }`
	for before, want := range map[string]string{
		`{"image": "x"}`: `{"image": "x", "features": { ` + feature + ` }, "forwardPorts": [3001], "runArgs": ["--memory=4g"]}`,

		"{\n    \"runArgs\": [\"-m\", \"1g\"],\n    \"forwardPorts\": [80] // web\n    // \"features\": {}\n}\n": "{\n    \"runArgs\": [\"-m\", \"1g\"],\n" +
			"    \"forwardPorts\": [80, 3001], // web\n    // \"features\": {}\n    \"features\": { " + feature + " }\n}\n",

		"{\n  \"dockerComposeFile\": \"c.yaml\",\n  \"features\": {\n  },\n  \"forwardPorts\": [\"80\"]\n} // end": "{\n  \"dockerComposeFile\": \"c.yaml\",\n" +
			"  \"features\": {\n    " + feature + "\n  },\n  \"forwardPorts\": [\"80\", 3001]\n} // end",

		`{"features": {"./bulkhead": {"port": "4000"}}, "runArgs": ["--memory-swap=1g"]}`: `{"features": {"./bulkhead": {"port": "4000"}}, ` +
			`"runArgs": ["--memory-swap=1g", "--memory=4g"], "forwardPorts": [4000]}`,
	} {
		if got := completed(t, before); got != want {
			t.Errorf("from:\n%s\ngot:\n%s\nwant:\n%s", before, got, want)
		}
	}
}

func TestInitRespectsWhatTheProjectAsksForAndSaysWhatItChose(t *testing.T) {
	for _, c := range []struct {
		members      string
		memory       int64
		want, notice string
	}{
		{`"hostRequirements": {"memory": "9gb"}`, 0, `"--memory=9g"`, "9g because hostRequirements.memory"},
		{`"hostRequirements": {"memory": "4500mb"}`, 0, `"--memory=4500m"`, "4500m because"},
		{`"hostRequirements": {"memory": "2gb"}`, 0, `"--memory=4g"`, ""},
		{`"hostRequirements": {"memory": "plenty"}`, 0, `"--memory=4g"`, ""},
		{`"hostRequirements": {"memory": "9gb"}`, 1 << 30, `"--memory=1g"`, "less than the 9g"},
		{`"runArgs": ["-m", "2g"]`, 1 << 30, `["-m", "2g"]`, "that limit was kept"},
		{`"runArgs": ["-m4g"], "hostRequirements": {"memory": "9gb"}`, 0, `["-m4g"]`, "4g in runArgs, which is less than the 9g"},
		{`"forwardPorts": [3001]`, 0, `"port": "3002" }`, "already uses port 3001, so the agent gets port 3002"},
		{`"forwardPorts": [3001, "db:3002"]`, 0, `"db:3002", 3003]`, "port 3003"},
		{`"appPort": ["3000-3005:3000-3005"]`, 0, `[3006]`, "port 3006"},
		{`"portsAttributes": {"3001": {}, "1-65535": {}}`, 0, `[3002]`, "port 3002"},
		{`"containerEnv": {"PORT": "3001"}`, 0, `[3002]`, "port 3002"},
		{`"dockerComposeFile": "compose.yaml"`, 0, `[3002]`, "port 3002"},
		{`"forwardPorts": [13001] /* not 3001 */`, 0, `[13001, 3001]`, ""},
		{`"features": {"./bulkhead": {}}, "forwardPorts": ["localhost:3001"]`, 0, `["localhost:3001"]`, ""},
	} {
		folder := tree(t, map[string]string{".devcontainer.json": "{" + c.members + "}", "compose.yaml": "ports: ['3001:80']"})
		setup := Setup{Folder: folder, Path: filepath.Join(folder, ".devcontainer.json"), FeatureDir: featureDir(t), Memory: c.memory}
		outcome, err := Init(setup)
		text, _ := os.ReadFile(setup.Path)
		notices := strings.Join(outcome.Notices, " ")
		if err != nil || !strings.Contains(string(text), c.want) || !strings.Contains(notices, c.notice) || (notices == "") != (c.notice == "") {
			t.Errorf("%s: got %v, %q, and the file %s", c.members, err, notices, text)
		}
		if again, err := Init(setup); err != nil || len(again.Changes) > 0 {
			t.Errorf("%s: a second run gave %v, %q", c.members, err, again.Changes)
		}
	}
}

// scatter joins tokens with the space and comments that people leave between them.
func scatter(random *rand.Rand, tokens ...string) string {
	gaps := []string{"", "", " ", "\n", "\n\t", " // a, ] } note\n", "/* , \n */", "\n  /* } */\n"}
	var text strings.Builder
	for _, token := range tokens {
		if token == "?," {
			token = []string{"", ","}[random.IntN(2)]
		}
		text.WriteString(gaps[random.IntN(len(gaps))] + token)
	}
	return text.String()
}

func TestInitOnlyInsertsAndMeansTheSameHoweverAFileWasSaved(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	type meaning struct {
		Image        string
		Features     map[string]struct{}
		ForwardPorts []int
		RunArgs      []string
	}
	want := meaning{"http://x", map[string]struct{}{published: {}}, []int{80, 3001}, []string{"--memory=4g"}}
	for range 500 {
		before := scatter(random, "{", `"image"`, ":", `"http://x"`, ",", `"forwardPorts"`, ":", "[", "80", "?,", "]", ",",
			`"features"`, ":", "{", "}", "?,", "}", "")
		crlf := random.IntN(2) == 0
		if crlf {
			before = byteOrderMark + strings.ReplaceAll(before, "\n", "\r\n")
		}
		after := completed(t, before)

		rest := after
		for _, r := range before {
			var found bool
			if _, rest, found = strings.Cut(rest, string(r)); !found {
				t.Fatalf("something was lost from:\n%s\nin:\n%s", before, after)
			}
		}
		standard, err := hujson.Standardize([]byte(strings.TrimPrefix(after, byteOrderMark)))
		var got meaning
		if err != nil || json.Unmarshal(standard, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v, %+v from:\n%s", err, got, after)
		}
		if crlf && strings.Count(after, "\n") != strings.Count(after, "\r\n") {
			t.Fatalf("mixed line endings in %q", after)
		}
		if again := completed(t, after); again != after {
			t.Fatalf("a second run changed:\n%s\nto:\n%s", after, again)
		}
	}
}

func featureDir(t *testing.T) string {
	return tree(t, map[string]string{"devcontainer-feature.json": `{"id": "bulkhead"}`, "install.sh": "true", "bin/bulkhead-linux-amd64": "agent"})
}

func TestInitRefersToTheCopiedFeatureFromWhereverTheFileIs(t *testing.T) {
	for file, want := range map[string]string{
		"README":                              `"./bulkhead"`,
		".devcontainer.json":                  `"./.devcontainer/bulkhead"`,
		".devcontainer/web/devcontainer.json": `"../bulkhead"`,
	} {
		folder := tree(t, map[string]string{file: "{}"})
		path, err := Find(folder, "")
		if err != nil {
			t.Fatal(err)
		}
		outcome, err := Init(Setup{Folder: folder, Path: path, Image: "debian", FeatureDir: featureDir(t), Memory: 4 << 30})
		text, _ := os.ReadFile(outcome.Path)
		if err != nil || !strings.Contains(string(text), want) || !slices.Contains(outcome.Changes, "copied the feature to "+featureHome) {
			t.Errorf("%q: %v, %+v, %s", file, err, outcome, text)
		}
	}
}

func TestAFileIsFoundInTheSpecificationsOrder(t *testing.T) {
	names := []string{".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/web/devcontainer.json"}
	for i, want := range names {
		files := map[string]string{}
		for _, name := range names[i:] {
			files[name] = "{}"
		}
		folder := tree(t, files)
		if got, err := Find(folder, ""); got != filepath.Join(folder, want) {
			t.Errorf("among %q: got %q, %v", names[i:], got, err)
		}
	}
	_, err := Find(tree(t, map[string]string{names[2]: "{}", ".devcontainer/api/devcontainer.json": "{}"}), "")
	if err == nil || !strings.Contains(err.Error(), "--config") {
		t.Errorf("with two of equal rank: got %v", err)
	}
}

func TestInitNamesWhatIsWrongWithAFileAndLeavesIt(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"image\" \"x\"}":      "line 2",
		"[]":                       "not an object",
		"":                         "cannot be read",
		"\xff\xfe{\x00}\x00":       "UTF-8",
		"{} // caf\xe9\n":          "UTF-8",
		`{"forwardPorts": "3000"}`: `"forwardPorts"`,
	} {
		folder := tree(t, map[string]string{".devcontainer.json": text})
		path := filepath.Join(folder, ".devcontainer.json")
		_, err := Init(Setup{Folder: folder, Path: path, FeatureDir: featureDir(t), Memory: 4 << 30})
		left, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(folder)
		if fault.CodeOf(err) != Invalid || !strings.Contains(err.Error(), want) || string(left) != text || len(entries) != 1 {
			t.Errorf("%q: got %v, and left %q in %v", text, err, left, entries)
		}
	}
}

func TestInitFollowsNoLinkOutOfTheProject(t *testing.T) {
	folder, outside := tree(t, nil), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(folder, ".devcontainer")); err != nil {
		t.Fatal(err)
	}
	_, err := Init(Setup{Folder: folder, Image: "debian", FeatureDir: featureDir(t), Memory: 4 << 30})
	if entries, _ := os.ReadDir(outside); fault.CodeOf(err) != fault.Denied || len(entries) > 0 {
		t.Errorf("got %v, and wrote %v", err, entries)
	}
}
