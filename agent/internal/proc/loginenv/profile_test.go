package loginenv

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestMergeIgnoresWhatTheProfilePrints(t *testing.T) {
	output := "Welcome!\nPATH=/wrong\n" + delimiter + "NVM_DIR=/n\x00MULTI=a\nb=c\x00SHLVL=2\x00" + delimiter + "logout\n"
	if got, ok := merge(nil, output); !ok || !slices.Equal(got, []string{"NVM_DIR=/n", "MULTI=a\nb=c"}) {
		t.Errorf("got %q, %v", got, ok)
	}
}

func TestMergeRejectsOutputWithoutAWholeEnvironment(t *testing.T) {
	for _, output := range []string{"", "tmux: not a terminal", delimiter + "A=2\x00", delimiter + delimiter} {
		if got, ok := merge(nil, output); ok {
			t.Errorf("%q gave %q, %v", output, got, ok)
		}
	}
}

func TestTheImagesPathSurvivesAProfileThatResetsIt(t *testing.T) {
	for _, c := range []struct{ given, login, want string }{
		{"/venv:/usr/bin:/bin", "/nvm:/usr/bin:/bin", "/nvm:/venv:/usr/bin:/bin"},
		{"/usr/bin:/bin:/go/bin", "/usr/bin:/bin", "/usr/bin:/bin:/go/bin"},
		{"/a:/b:/usr/bin", "/usr/bin", "/a:/b:/usr/bin"},
		{"", "/usr/bin", "/usr/bin"},
	} {
		if got := mergePath(filepath.SplitList(c.given), filepath.SplitList(c.login)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
