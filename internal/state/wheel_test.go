package state

import (
	"slices"
	"testing"
	"time"
)

func TestJoinedBucketsKeepTheOlderAgeAndTagsStayDistinct(t *testing.T) {
	epoch := time.Now()
	buckets := slices.Repeat([]Bucket{{Checked: epoch, Rows: 100, Done: true}}, mostBuckets+1)
	buckets[0].Tag, buckets[9].Tag = 2, 1
	buckets[5] = Bucket{Checked: epoch.Add(-time.Hour), Rows: 1}
	buckets[6].Rows = 2
	table := Table{Tagged: map[byte]int64{3: 9}}
	table.Divide(nil, buckets)
	joined := table.Wheel.Buckets
	if b := joined[5]; len(joined) != mostBuckets || b.Rows != 3 || b.Done || !b.Checked.Equal(epoch.Add(-time.Hour)) {
		t.Errorf("%d buckets, the joined one %+v", len(joined), b)
	}
	tags := map[byte]bool{0: true}
	for _, b := range joined {
		tags[b.Tag] = true
	}
	if len(tags) != mostBuckets+1 || tags[3] || joined[0].Tag != 2 {
		t.Errorf("%d distinct tags, the first %d", len(tags)-1, joined[0].Tag)
	}
}
