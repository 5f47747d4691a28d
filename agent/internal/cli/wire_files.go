package cli

import "context"

type fileParts struct{}

func (a *agent) wireFiles(context.Context) error { return nil }
