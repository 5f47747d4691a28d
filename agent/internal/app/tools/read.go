package tools

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

const (
	// maxImageBytes is the largest image that model APIs take, which is 5 MB in base64.
	// maxReplyImageBytes is the most image data in one reply.
	maxImageBytes      = 3_750_000
	maxReplyImageBytes = 2 * maxImageBytes
	// maxImageCount is the most images that such an API takes at their full size.
	maxImageCount = 20

	fileSeparator = "\n---\n"
	// cutNoticeBytes is reserved for the line that says how to read on.
	cutNoticeBytes = 128
	// minFileBytes is the smallest share of a reply for which a file is worth reading.
	minFileBytes = 512
)

type readArgs struct {
	Paths  []string `json:"paths" min:"1"`
	Offset int      `json:"offset,omitempty" doc:"First line, from 1; negative counts from the end"`
	Limit  int      `json:"limit,omitempty" min:"1" doc:"Number of lines"`
	Column int      `json:"column,omitempty" min:"0" doc:"Bytes of the first line to skip"`
}

func readFiles(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "read_multiple_files",
		Description: "Read text files of any size, whole or by lines, and images. A file that is cut says how to read on.",
	}, func(ctx context.Context, call *mcpserver.Call, args readArgs) (mcpserver.Reply, error) {
		if err := roots.CheckList(args.Paths); err != nil {
			return mcpserver.Reply{}, err
		}
		r := multiFileReader{workspace: workspace, args: args, names: call.Names, textBudget: call.Budget, imageBudget: maxReplyImageBytes}
		// Each file gets an equal share, and then those that were cut share
		// what the others left.
		var sections []fileSection
		for i, name := range args.Paths {
			if i > 0 && r.textBudget < len(name)+minFileBytes {
				break
			}
			sections = append(sections, r.read(ctx, name, len(args.Paths)-i))
		}
		var cut []*fileSection
		for i := range sections {
			if sections[i].page.Cut && len(sections) > 1 {
				cut, r.textBudget = append(cut, &sections[i]), r.textBudget+len(sections[i].text)
			}
		}
		for i, s := range cut {
			*s = r.read(ctx, s.name, len(cut)-i)
		}
		return joinSections(sections, args.Paths, call.Names), nil
	})
}

// multiFileReader reads the files of one call, and tracks how many bytes of text and of images
// still fit in the reply.
type multiFileReader struct {
	workspace               *files.Workspace
	args                    readArgs
	names                   fault.Names
	textBudget, imageBudget int
	images                  int
}

// fileSection is one file's part of the reply.
type fileSection struct {
	name, text string
	page       files.Page
	failed     bool
}

func (r *multiFileReader) read(ctx context.Context, name string, filesLeft int) fileSection {
	heading := text.OneLine(name) + ":\n"
	share := max(r.textBudget/filesLeft, min(r.textBudget, len(heading)+minFileBytes))
	page, err := r.workspace.Read(ctx, name, files.Window{
		From:       files.Position{Line: r.args.Offset, Column: r.args.Column},
		Lines:      r.args.Limit,
		Bytes:      max(share-len(heading)-len(fileSeparator)-cutNoticeBytes, utf8.UTFMax),
		ImageBytes: min(maxImageBytes, r.imageBudget),
	})
	body := page.Text
	switch {
	case err != nil:
		body = itemError(err, r.names)
	case page.MediaType != "":
		body = describeBinary(page)
	case page.Cut:
		body = fmt.Sprintf("%s\n[Cut to fit the reply; the file has %d bytes. Read on with %s.]", strings.TrimSuffix(body, "\n"), page.Size, positionArguments(page.Next))
	}
	s := fileSection{name: name, text: heading + body, page: page, failed: err != nil}
	r.textBudget, r.imageBudget = r.textBudget-len(s.text)-len(fileSeparator), r.imageBudget-len(page.Image)
	if r.images += len(imagesOf(page)); r.images == maxImageCount {
		r.imageBudget = 0
	}
	return s
}

func joinSections(sections []fileSection, asked []string, names fault.Names) mcpserver.Reply {
	reply := mcpserver.Reply{Failed: true}
	if n := len(sections); n < len(asked) {
		reply.Notices = append(reply.Notices, fmt.Sprintf("The reply is full: the last %d paths, from %s on, were not read. Ask for them in another call.",
			len(asked)-n, text.OneLine(asked[n])))
	}
	texts := make([]string, len(sections))
	for i, s := range sections {
		texts[i], reply.Failed = s.text, reply.Failed && s.failed
		reply.Partial = reply.Partial || s.failed
		reply.Images = append(reply.Images, imagesOf(s.page)...)
		reply.Notices = append(reply.Notices, pageNotices(s.name, s.page, names)...)
		if s.page.Next != nil && !s.page.Cut {
			reply.Notices = append(reply.Notices, fmt.Sprintf("%s goes on at %s.", text.OneLine(s.name), positionArguments(s.page.Next)))
		}
	}
	reply.Text = strings.Join(texts, fileSeparator)
	return reply
}

// describeBinary is the text that stands for a file that is not text.
func describeBinary(page files.Page) string {
	switch {
	case page.Image != nil:
		return fmt.Sprintf("[An image, %s, of %d bytes. It follows.]", page.MediaType, page.Size)
	case page.BadImage != nil:
		return fmt.Sprintf("[An image, %s, of %d bytes, not shown, since a model's API would refuse it: %v. Read a smaller or repaired copy.]", page.MediaType, page.Size, page.BadImage)
	case page.IsImage():
		return fmt.Sprintf("[An image, %s, of %d bytes, not shown. One image may have %d bytes, and one call %d in %d images.]",
			page.MediaType, page.Size, maxImageBytes, maxReplyImageBytes, maxImageCount)
	}
	return fmt.Sprintf("[A binary file, %s, of %d bytes, not shown. UTF-16 is read as text only with a byte order mark.]", page.MediaType, page.Size)
}

func imagesOf(page files.Page) []mcpserver.Image {
	if page.Image == nil {
		return nil
	}
	return []mcpserver.Image{{MIME: page.MediaType, Data: page.Image}}
}

// pageNotices say where the text of a page, or its name, is not what is on disk.
func pageNotices(name string, page files.Page, names fault.Names) []string {
	notices := unicodeSpellingNotice(page.Path)
	if page.Replaced {
		notices = append(notices, names.Sprintf("%s is not all UTF-8: other bytes are shown as \uFFFD. %s keeps them; writing this text back would not.", text.OneLine(name), files.EditFile))
	}
	if page.LoneCR {
		notices = append(notices, loneCRNotice(name, names))
	}
	return notices
}

func positionArguments(p *files.Position) string {
	if p.Column > 0 {
		return fmt.Sprintf("offset=%d column=%d", p.Line, p.Column)
	}
	return fmt.Sprintf("offset=%d", p.Line)
}
