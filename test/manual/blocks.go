package manual

import (
	"regexp"
	"strings"
)

// The labels of code blocks. Host is typed on a person's machine, and Container in their dev container.
const (
	Host      = "sh"
	Container = "sh container"
)

var fenced = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")

// Code returns the text of all of a page's code blocks that have this label.
func Code(page, label string) string {
	var code strings.Builder
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		if block[1] == label {
			code.WriteString(block[2])
		}
	}
	return code.String()
}

// Prose returns a page without its code blocks.
func Prose(page string) string { return fenced.ReplaceAllString(page, "") }
