package guest

import "testing"

func TestOnlyNamesReachThePackageManager(t *testing.T) {
	if err := CheckPackageNames([]string{"g++", "libssl-dev", "python3.11", "R", "perl-JSON_XS", "7zip"}); err != nil {
		t.Error(err)
	}
	for _, name := range []string{
		"", "-y", "--option=x", "git-", "./a.deb", "a.deb", "a.RPM", "/tmp/a", "https://example.test/a", "a=1", "a/stable",
		"a b", "a\n", "a;b", "lib*", "?installed", "~i", "@group", "a:i386", "task^", "é",
	} {
		if CheckPackageNames([]string{"git", name}) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	if CheckPackageNames(nil) == nil {
		t.Error("an empty list was accepted")
	}
}
