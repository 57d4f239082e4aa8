package projections_test

import (
	"testing"

	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

func TestAToolsProgressIsANoticeInTheFeed(t *testing.T) {
	feed := projections.NewFeed(projections.Position{}, true)
	follows := feed.Piece(protocol.TextPiece{Seq: 9, Action: "lab__render", Progress: "Frames (1 of 2)"})
	if got := feed.Take(); !follows || len(got) != 1 || got[0].Type != protocol.StreamNotice || got[0].Text != "lab__render: Frames (1 of 2)" {
		t.Errorf("the feed gave %+v, %v", got, follows)
	}
}
