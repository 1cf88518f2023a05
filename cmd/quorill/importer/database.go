package importer

import "sync/atomic"

// A database is the part of a Job for one database number, which is the same on both sides.
type database struct {
	*Job
	number   int
	from, to *endpoint
	// listing has the source's keys, and toCompare those that the cluster should have once the copying is done.
	listing   *listing
	toCompare *sorter
	// These are set anew before copying and before comparing. The first is of the source.
	mayHaveFieldExpiries, clusterHasExpiries bool
	// onlyHere counts the keys that only the cluster has.
	onlyHere atomic.Int64
}

func (j *Job) open(number int) (*database, error) {
	toCompare, err := newSorter(byName)
	if err != nil {
		return nil, err
	}
	listing, err := newListing()
	if err != nil {
		toCompare.close()
		return nil, err
	}
	from := connect(j.From, number, "the source")
	from.lacksExpireTime = j.source.isRedis6
	return &database{
		Job:       j,
		number:    number,
		from:      from,
		to:        connect(j.To, number, "Quorill"),
		listing:   listing,
		toCompare: toCompare,
	}, nil
}

func (d *database) close() {
	d.from.close()
	d.to.close()
	d.listing.close()
	d.toCompare.close()
}
