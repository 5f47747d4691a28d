package guest

import (
	"testing"
)

func TestSettingsAddToTheFeaturesAndKeepWhatIsNotGivenAgain(t *testing.T) {
	const feature, recorded = "BULKHEAD_SHELL=false\nBULKHEAD_FLAGS=--read-only\n", "BULKHEAD_ROOT=/src\n"
	first, err := Settings{Shell: new(true), Flags: []string{"--hide", "old"}}.applyTo([]byte(feature))
	if err != nil {
		t.Fatal(err)
	}
	second, err := Settings{Flags: []string{"--hide", "a b"}}.applyTo(append(first, recorded...))
	want := feature + sectionStart + "BULKHEAD_FLAGS=--read-only --hide 'a b'\nBULKHEAD_SHELL=true\n" + sectionEnd + recorded
	if err != nil || string(second) != want {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, second, want)
	}
}
