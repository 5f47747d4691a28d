package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	agent   = "bulkhead/agent/internal/"
	hostctl = "bulkhead/hostctl/internal/"
	shared  = "bulkhead/internal/"
)

// layers are in the order in which imports may point.
var layers = []string{"bulkhead/hostctl", agent + "app", agent + "observe", agent + "vcs", agent + "proc", agent + "fs", "bulkhead/internal"}

// graph maps each package of the two programs to what it imports, or with "Deps" to all that it links.
func graph(t *testing.T, field string) map[string][]string {
	format := `{{.ImportPath}} {{join .` + field + ` " "}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "bulkhead/agent/...", "bulkhead/hostctl/...", "bulkhead/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	if len(packages["bulkhead/agent"]) == 0 {
		t.Fatalf("go list printed: %s", out)
	}
	return packages
}

func under(pkg string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return pkg == prefix || strings.HasPrefix(pkg, prefix+"/") })
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return under(pkg, layer) })
}

func TestImportsPointDownTheLayers(t *testing.T) {
	for pkg, imports := range graph(t, "Imports") {
		if layerOf(pkg) < 0 && pkg != "bulkhead/agent" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range imports {
			if layer := layerOf(imported); layer >= 0 && layer < layerOf(pkg) {
				t.Errorf("%s imports %s, which is in a higher layer", pkg, imported)
			}
		}
	}
}

func TestSomePackagesHaveOnlyCertainImporters(t *testing.T) {
	commandLines := []string{agent + "app/cli", hostctl + "cli"}
	packages := graph(t, "Imports")
	for _, rule := range []struct {
		imported, onlyBy []string
	}{
		{[]string{"github.com/mark3labs/mcp-go"}, []string{shared + "mcpserver"}},
		{[]string{"github.com/spf13/cobra"}, commandLines},
		{[]string{"github.com/spf13/pflag", "github.com/caarlos0/env"}, append([]string{agent + "app/config"}, commandLines...)},
		{[]string{agent + "app/tools", agent + "app/daemon", hostctl + "tools"}, commandLines},
		{[]string{agent + "app/config"}, []string{agent + "app/cli", agent + "app/daemon"}},
		{[]string{shared + "mcpserver"}, []string{agent + "app", hostctl + "cli", hostctl + "tools"}},
		{[]string{"github.com/go-git/go-git"}, []string{agent + "vcs", agent + "fs/contextscan"}},
		// A template calls methods by name, so the linker would have to keep every
		// exported one. That makes the agent a quarter larger.
		{[]string{"html/template", "text/template"}, []string{"bulkhead/hostctl"}},
		{[]string{"github.com/docker/docker/client"}, []string{hostctl + "docker"}},
		{[]string{hostctl + "backend", hostctl + "docker", hostctl + "devpod"}, []string{hostctl + "backend", hostctl + "cli", hostctl + "tools"}},
	} {
		for pkg, imports := range packages {
			for _, imported := range imports {
				if under(imported, rule.imported...) && !under(pkg, rule.onlyBy...) {
					t.Errorf("%s imports %s, which only %v may", pkg, imported, rule.onlyBy)
				}
			}
		}
	}
}

func TestTheAgentLinksNoDockerClientAndNoTestCode(t *testing.T) {
	for _, linked := range graph(t, "Deps")["bulkhead/agent"] {
		if under(linked, "github.com/docker/docker", "github.com/docker/cli", "bulkhead/hostctl", "bulkhead/test", "testing") {
			t.Errorf("the agent links %s", linked)
		}
	}
}

// publicNames matches the flags and tools in the generated reference. Tools whose
// names are ordinary words, such as "read", cannot be told from prose.
func publicNames(t *testing.T) *regexp.Regexp {
	var names []string
	for file, pattern := range map[string]string{
		"../docs/reference/bulkhead.md":         "(?m)^\\| `(--[a-z-]+)",
		"internal/app/cli/testdata/tools.jsonl": `"name":"([a-z]+_[a-z_]+)"`,
	} {
		content, err := os.ReadFile(file)
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1)
		if err != nil || len(found) < 20 {
			t.Fatalf("%s has %d names: %v", file, len(found), err)
		}
		for _, match := range found {
			names = append(names, match[1])
		}
	}
	return regexp.MustCompile(`(^|[^\w-])(` + strings.Join(names, "|") + `)($|[^\w-])`)
}

// The layers below observe use a fault.Term, which tools.Names turns into a name.
func TestDomainPackagesNameNoFlagAndNoTool(t *testing.T) {
	names, files := publicNames(t), token.NewFileSet()
	for _, layer := range []string{"vcs", "proc", "fs"} {
		err := filepath.WalkDir("internal/"+layer, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				if text, ok := node.(*ast.BasicLit); ok && names.MatchString(text.Value) {
					t.Errorf("%s names %s", files.Position(text.Pos()), names.FindStringSubmatch(text.Value)[2])
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
