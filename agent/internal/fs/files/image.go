package files

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/webp"
)

// maxImageSide is the most pixels on a side that model APIs take. They refuse a
// whole conversation for one image that is too large or that they cannot decode. Anthropic's API
// lowers this to 2,000 once a conversation has over 20 images, which the agent cannot see.
const maxImageSide = 8000

type imageFormat struct {
	readHeader func(io.Reader) (image.Config, error)
	// ending is in every complete file. Other data may follow it.
	ending string
}

// imageFormats are the formats that models can view, by media type.
var imageFormats = map[string]imageFormat{
	"image/png":  {png.DecodeConfig, "IEND"},
	"image/jpeg": {jpeg.DecodeConfig, "\xff\xd9"},
	"image/gif":  {gif.DecodeConfig, "\x00;"},
	"image/webp": {webp.DecodeConfig, ""},
}

// check says why a model's API would refuse an image. It does not decode the
// pixels, which could take hundreds of megabytes.
func (f imageFormat) check(data []byte) error {
	size, err := f.readHeader(bytes.NewReader(data))
	switch {
	case err != nil || size.Width == 0 || size.Height == 0 || !bytes.Contains(data, []byte(f.ending)):
		return errors.New("it is damaged or incomplete")
	case max(size.Width, size.Height) > maxImageSide:
		return fmt.Errorf("it has %d by %d pixels, and a side may have %d", size.Width, size.Height, maxImageSide)
	}
	return nil
}
