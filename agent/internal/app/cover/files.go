package cover

import (
	"context"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// edit is a change that the CLI is about to make.
type edit struct {
	session string
	paths   []string
	saved   *checkpoint.Expected
}

func (s *Service) beforeEdit(ctx context.Context, r request) error {
	paths, err := s.resolve(r.Writes, roots.Path.CheckWrite, roots.Path.CheckExtension)
	if err == nil {
		err = s.checkChange(ctx, r)
	}
	if err != nil {
		return s.refuse(ctx, r, loggedArguments{Paths: r.Writes}, err)
	}
	if s.History != nil {
		paths = slices.DeleteFunc(paths, func(p roots.Path) bool { return !p.InWorkspace() })
		s.edits.add(edit{r.Session, r.Writes, s.History.Expect(paths)})
	}
	return nil
}

// afterEdit records the edit. It has been made, so the mode can no longer refuse it.
func (s *Service) afterEdit(ctx context.Context, r request) (answer reply) {
	e, found := s.edits.take(func(e edit) bool { return e.session == r.Session && slices.Equal(e.paths, r.Writes) })
	done, _ := s.call(context.WithoutCancel(ctx), r, mcpserver.Controls, loggedArguments{Paths: r.Writes}, func(ctx context.Context) (done mcpserver.Reply, _ error) {
		if found {
			done.Checkpoint, done.Notices = e.saved.Record(ctx, r.Tool)
		} else if s.History != nil {
			done.Notices = []string{"This edit cannot be undone, because Bulkhead's daemon did not see it begin."}
		}
		return done, nil
	})
	return reply{Notices: done.Notices}
}

func (s *Service) beforeRead(ctx context.Context, r request) (reply, error) {
	_, err := s.call(ctx, r, mcpserver.Reads, loggedArguments{Paths: slices.Concat(r.Reads, r.Searches)}, func(context.Context) (mcpserver.Reply, error) {
		_, err := s.resolve(r.Reads, roots.Path.CheckRead)
		if err == nil {
			_, err = s.resolve(r.Searches, roots.Path.CheckRead, s.checkSearch)
		}
		return mcpserver.Reply{}, err
	})
	return reply{HiddenGlobs: s.hiddenGlobs()}, err
}

// checkSearch refuses a search of a folder that holds the state directory or a store of
// secrets, since hiddenGlobs does not exclude those.
func (s *Service) checkSearch(top roots.Path) error {
	if roots.Within(top.Abs, s.StateDir) || s.Stores != nil && s.Stores.Below(top.Abs) {
		return fault.New(roots.Hidden, "a search of %s would reach files that hold secrets", top).Next("Search a folder further down.")
	}
	return nil
}

// hiddenGlobs returns the patterns that hide files, in the syntax of a .gitignore. It leaves
// out exceptions such as !.env.example, because a CLI's grep would then search only those files.
func (s *Service) hiddenGlobs() (globs []string) {
	for _, pattern := range slices.Concat(roots.DefaultHide(), s.Hide) {
		if strings.HasPrefix(pattern, "!") || slices.Contains(s.Hide, "!"+pattern) {
			continue
		}
		for _, dir := range s.Roots.Dirs() {
			pattern = strings.TrimPrefix(pattern, dir+"/")
		}
		globs = append(globs, "**/"+strings.Trim(strings.TrimPrefix(pattern, "./"), "/"))
	}
	return globs
}

func (s *Service) afterRead(r request) reply {
	return reply{Output: s.mask(r.Output), Shown: slices.DeleteFunc(r.Found, func(name string) bool {
		p, err := s.Roots.ResolveEntry(name)
		return err != nil || p.Hidden()
	})}
}

func (s *Service) resolve(names []string, checks ...func(roots.Path) error) (paths []roots.Path, err error) {
	for _, name := range names {
		p, err := s.Roots.Resolve(name)
		for i := 0; err == nil && i < len(checks); i++ {
			err = checks[i](p)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, p)
	}
	return paths, nil
}
