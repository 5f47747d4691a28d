package guest

import (
	"slices"
	"testing"

	"bulkhead/internal/contract"
)

func TestSettingsAddToTheFeaturesAndKeepWhatIsNotGivenAgain(t *testing.T) {
	const feature, recorded = "BULKHEAD_SHELL=false\nBULKHEAD_FLAGS=--read-only\n", "BULKHEAD_ROOT=/src\n"
	first, err := Settings{Shell: new(true), Flags: []string{"--hide", "old"}}.over(nil).applyTo([]byte(feature))
	if err != nil {
		t.Fatal(err)
	}
	second, err := Settings{Flags: []string{"--hide", "a b"}}.over(sectionIn(first)).applyTo(append(first, recorded...))
	want := feature + contract.ConfigSectionStart + "BULKHEAD_FLAGS=--read-only --hide 'a b'\nBULKHEAD_SHELL=true\n" + contract.ConfigSectionEnd + recorded
	if err != nil || string(second) != want {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, second, want)
	}
}

func TestTheSettingsAreReadBackFromAConfigFileWithoutTheFeaturesFlags(t *testing.T) {
	for _, feature := range []string{"", "BULKHEAD_FLAGS=--read-only\n"} {
		for _, flags := range [][]string{nil, {}, {"--read-only"}, {"--hide", "a=b c"}} {
			want := Settings{Shell: new(false), Flags: flags}.over(nil)
			config, err := want.applyTo([]byte(feature))
			if got := sectionIn(config); err != nil || !slices.Equal(got, want) {
				t.Errorf("after %q: got %q, %v; want %q", feature, got, err, want)
			}
		}
	}
}
