// Package manual keeps the manual in step with the programs. It generates the
// reference, and reads the commands of a page so that a test can type them.
package manual

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/ and the schema snapshot")

// Marker is the line after which a page is generated.
const Marker = "<!-- The rest is generated: make docs -->\n"

// CheckGenerated compares what follows marker in a file, or all of it, with want.
// With -update it writes want there.
func CheckGenerated(t *testing.T, path, marker, want string) {
	t.Helper()
	stored, err := os.ReadFile(path)
	head, got, found := strings.Cut(string(stored), marker)
	switch {
	case err != nil || !found:
		t.Fatalf("%s lacks %q: %v", path, marker, err)
	case *update:
		if err := os.WriteFile(path, []byte(head+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != want:
		t.Errorf("%s is out of date. Run `make docs`, and check that the change breaks no client.", path)
	}
}
