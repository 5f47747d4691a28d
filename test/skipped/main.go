// Command skipped reads files that `go test -json` wrote, and prints one line
// that says how many tests were skipped and what they lacked.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// lintTools are the programs without which the Makefile leaves out a check.
var lintTools = map[string]string{
	"shellcheck": "shellcheck (Debian package shellcheck)",
	"cc":         "a C compiler for the race detector (Debian package build-essential)",
}

func main() {
	skips := map[string]int{}
	for _, path := range os.Args[1:] {
		events, err := os.Open(path)
		if err == nil {
			err = errors.Join(countSkips(events, skips), events.Close())
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	for program, what := range lintTools {
		if _, err := exec.LookPath(program); err != nil {
			skips["this machine lacks "+what]++
		}
	}
	fmt.Println(summary(skips))
}

// logged matches the first line of a test's message.
var logged = regexp.MustCompile(`^ +\w+\.go:\d+: (.*)`)

// countSkips adds each skipped test to skips, under the last message that it logged.
func countSkips(events io.Reader, skips map[string]int) error {
	last := map[string]string{}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var event struct{ Action, Package, Test, Output string }
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		test := event.Package + " " + event.Test
		if message := logged.FindStringSubmatch(event.Output); message != nil {
			last[test] = message[1]
		}
		if event.Action == "skip" && last[test] != "" {
			skips[last[test]]++
		}
	}
	return nil
}

func summary(skips map[string]int) string {
	if len(skips) == 0 {
		return "Nothing was skipped."
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(skips)) {
		parts = append(parts, fmt.Sprintf("%d because %s", skips[reason], reason))
	}
	return "Skipped: " + strings.Join(parts, "; ") + "."
}
