package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// graph maps each package of the module to what it imports, or with "Deps" to all that it links.
func graph(t *testing.T, field string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "bulkhead/agent/...", "bulkhead/hostctl/...").Output()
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

func TestImportsPointOneWay(t *testing.T) {
	const internal = "bulkhead/agent/internal/"
	faces := []string{"bulkhead/agent/mcpserver", internal + "tools", internal + "daemon", internal + "config", "bulkhead/hostctl/internal/tools"}
	commandLines := []string{internal + "cli", "bulkhead/hostctl/internal/cli"}

	packages := graph(t, "Imports")
	for _, rule := range []struct {
		imported, onlyBy []string
	}{
		{[]string{"github.com/mark3labs/mcp-go"}, []string{"bulkhead/agent/mcpserver"}},
		{[]string{"github.com/spf13/cobra"}, commandLines},
		{[]string{"github.com/spf13/pflag", "github.com/caarlos0/env"}, append([]string{internal + "config"}, commandLines...)},
		{[]string{internal + "tools", internal + "daemon", "bulkhead/hostctl/internal/tools"}, commandLines},
		{[]string{internal + "config"}, []string{internal + "cli", internal + "daemon"}},
		{[]string{"bulkhead/agent/mcpserver"}, append(faces, commandLines...)},
		{[]string{"github.com/go-git/go-git"}, []string{internal + "git", internal + "checkpoint", internal + "bloat"}},
		// A template calls methods by name, so the linker must then keep every
		// exported one: a quarter more binary, in someone else's memory limit.
		{[]string{"html/template", "text/template"}, []string{"bulkhead/hostctl"}},
		{[]string{"github.com/docker/docker/client"}, []string{"bulkhead/hostctl/internal/docker"}},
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
