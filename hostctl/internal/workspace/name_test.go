package workspace

import (
	"strings"
	"testing"
)

func TestAnyFolderGivesAValidName(t *testing.T) {
	for folder, want := range map[string]string{
		"My App":                        "my-app",
		"--rf":                          "rf",
		"проект":                        "workspace",
		strings.Repeat("a", 40) + ".io": strings.Repeat("a", 40),
	} {
		if got := NameForFolder(folder); got != want || CheckName(withHash(got, folder)) != nil {
			t.Errorf("%q: got %q, want %q", folder, got, want)
		}
	}
}
