module bulkhead

go 1.26.0

require (
	github.com/bmatcuk/doublestar/v4 v4.10.7
	golang.org/x/sys v0.51.0
)
