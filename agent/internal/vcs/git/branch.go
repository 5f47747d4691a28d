package git

import (
	"context"

	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// Checkout switches to a branch, making it first if create is set.
func (c *Client) Checkout(ctx context.Context, call Call, branch string, create bool) (Output, error) {
	if err := checkName("branch", branch); err != nil {
		return Output{}, err
	}
	return c.inRepository(ctx, call, writing, func(s *session) (string, error) {
		s.noteSkippedHooks("post-checkout")
		if create {
			defer checkpoint.Watch(ctx, "git switch --create "+branch)()
			return s.withState(s.run("switch", "--create", branch))
		}
		if err := s.checkInsideRoots("switching branches"); err != nil {
			return "", err
		}
		defer checkpoint.Watch(ctx, "git switch "+branch)()
		// By default, git would silently overwrite an ignored file such as .env.
		return s.withState(s.run("switch", "--no-overwrite-ignore", branch))
	})
}

func (s *session) checkInsideRoots(what string) error {
	if s.insideRoots() {
		return nil
	}
	return fault.New(Refused, "%s could change files outside the roots, since the repository's top is above %s", what, s.base.Abs).
		Next("Ask the user to do it, or to make the whole repository a root.")
}
