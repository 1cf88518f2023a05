package importer

// A database is the part of a Job for one database number, which is the same on both sides.
type database struct {
	*Job
	number   int
	from, to endpoint
	// listing has the keys to copy, and toCompare those that the cluster should have once the copying is done.
	listing   *listing
	toCompare *spool
}

func (j *Job) open(number int) (*database, error) {
	toCompare, err := newSpool()
	if err != nil {
		return nil, err
	}
	listing, err := newListing()
	if err != nil {
		toCompare.close()
		return nil, err
	}
	return &database{
		Job:       j,
		number:    number,
		from:      connect(j.From, number, "the source"),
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
