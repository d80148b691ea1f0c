package launch

import (
	"context"
	"errors"

	"larb/runtime/workspace"
)

// image returns the image that the settings name, which stays in the store until release is called.
func (r Request) image(context.Context) (image workspace.Image, release func(), err error) {
	if r.Config.Sandbox.Image != "system" {
		return image, nil, errors.New("this version of larb cannot enforce sandbox.image")
	}
	return image, func() {}, nil
}
