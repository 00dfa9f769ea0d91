package move

import (
	"context"

	"github.com/bobbin-queue/bobbin/server/client"
)

// bookmark is an import's, as the server has it.
type bookmark struct {
	server            *client.Client
	queue, name, text string
}

func (b *bookmark) open(ctx context.Context, name string) (err error) {
	b.name = name
	b.text, err = b.server.Bookmark(ctx, b.queue, name)
	return err
}

// advance stores messages and gives the bookmark another text, or does neither.
func (b *bookmark) advance(ctx context.Context, text string, messages []client.PortableMessage) error {
	err := b.server.Import(ctx, b.queue, client.ImportBatch{Bookmark: b.name, From: b.text, To: text, Messages: messages})
	if err == nil {
		b.text = text
	}
	return err
}
