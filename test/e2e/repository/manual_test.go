package repository_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/manual"
	"bulkhead/test/rig"
)

var (
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// pages returns the text of each page, by its path in the repository.
func pages(t *testing.T) map[string]string {
	t.Helper()
	repository := rig.Repository(t)
	names, err := fs.Glob(os.DirFS(repository), "docs/*.md")
	rig.Must(t, err)
	deeper, err := fs.Glob(os.DirFS(repository), "docs/*/*.md")
	rig.Must(t, err)
	texts := map[string]string{}
	for _, name := range slices.Concat(names, deeper, []string{"README.md", "devcontainer-feature/src/bulkhead/README.md"}) {
		texts[name] = rig.Read(t, repository, name)
	}
	return texts
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) []string {
	var names []string
	dropped := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, title := range heading.FindAllStringSubmatch(manual.Prose(page), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, repository := pages(t), os.DirFS(rig.Repository(t))
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(manual.Prose(page), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, found[1], err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, and that page's headings are %q", name, found[1], anchors(pages[target]))
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	pages := pages(t)
	for name := range pages {
		if strings.HasPrefix(name, "docs/") {
			rig.Contains(t, pages["README.md"], "]("+name+")")
		}
	}
}

func TestTroubleshootingQuotesMessagesThatTheProgramsHave(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(pages(t)["docs/troubleshooting.md"], -1)
	if len(rows) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, row := range rows {
		search := exec.Command("grep", "-rqF", "--include=*.go", "--exclude=*_test.go", "--", row[1], "agent", "hostctl", "internal")
		if search.Dir = rig.Repository(t); search.Run() != nil {
			t.Errorf("no program says %q", row[1])
		}
	}
}

// Bulkhead has no fixed home, so a page cannot know where a release of it is.
func TestTheManualNamesNoDownloadOfBulkhead(t *testing.T) {
	t.Parallel()
	download := regexp.MustCompile(`(?i)(\.(com|io|dev|org)/\S*|\b(go|brew|apt|apt-get|npm|winget) install (-\S+ )*\S*|\bdocker pull \S*)(bulkhead|hostctl)\S*`)
	for name, page := range pages(t) {
		for _, found := range download.FindAllString(page, -1) {
			t.Errorf("%s names %s", name, found)
		}
	}
}
