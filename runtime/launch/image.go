package launch

import (
	"context"
	"errors"

	"larb/images/store"
	"larb/internal/problem"
	"larb/runtime/host"
	"larb/runtime/workspace"
)

// image returns the image that the settings name, which stays in the store until
// release is called. It pulls one that is missing, so the request must have been admitted.
func (r Request) image(ctx context.Context) (image workspace.Image, release func(), err error) {
	ref := r.Config.Sandbox.Image
	switch {
	case ref == "system":
		return image, func() {}, nil
	case r.Config.Sandbox.Backend == host.Name: // it would refuse too, but after the download
		return image, nil, problem.With(errors.New("the host fallback cannot provide --image"), "leave it out, or choose another --backend")
	}
	images := store.Of(r.Own)
	held, err := images.Hold(ref)
	if errors.Is(err, store.ErrNotFound) {
		if r.Say != nil {
			r.Say("pulling " + store.Canonical(ref))
		}
		if _, err = store.Pull(ctx, r.Own, ref, append(r.workspace().Untrusted(), r.Untrusted...)); err == nil {
			held, err = images.Hold(ref)
		}
	}
	if err != nil {
		return image, nil, err
	}
	return workspace.Image{Ref: held.Name, Root: held.Root, Env: held.Env}, held.Release, nil
}
