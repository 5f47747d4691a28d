package agentcli

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// The limits on a project's instructions. The model is told to read what is left out.
const (
	maxInstructionFiles = 16
	maxInstructionBytes = 128 << 10
)

// ReadFile returns the text of a file in the workspace, or "" if it has none that may be read.
type ReadFile func(ctx context.Context, path string) (string, error)

// importLine matches a line such as "@AGENTS.md", with which one file includes another.
var importLine = regexp.MustCompile(`(?m)^@(\S+)\s*$`)

// ProjectInstructions returns the text of the project's file for this CLI, and of the files that
// it imports. If the project has none, it takes the file of another CLI.
func (c CLI) ProjectInstructions(ctx context.Context, read ReadFile) (string, error) {
	for _, cli := range append([]CLI{c, codex()}, All()...) {
		if text, err := readWithImports(ctx, read, cli.InstructionFile); text != "" || err != nil {
			return text, err
		}
	}
	return "", nil
}

func readWithImports(ctx context.Context, read ReadFile, first string) (string, error) {
	var all strings.Builder
	files := []string{first}
	for i := 0; i < len(files); i++ {
		if i == maxInstructionFiles || all.Len() >= maxInstructionBytes {
			fmt.Fprintf(&all, "\nThe project has more instructions. Read them yourself, starting with %s.\n", files[i])
			break
		}
		text, err := read(ctx, files[i])
		if err != nil {
			return "", err
		}
		if text != "" {
			fmt.Fprintf(&all, "\n# The project's %s\n\n%s\n", files[i], text)
		}
		for _, match := range importLine.FindAllStringSubmatch(text, -1) {
			if imported := path.Join(path.Dir(files[i]), match[1]); !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	return all.String(), nil
}
