package datafile

// StandsAlone reports whether the nodes mean what they would with the children that are left out.
func (n *Node) StandsAlone() bool {
	alone := n.attribute("_NCProperties") == nil
	n.each(func(n *Node) {
		isWhole := !n.Partial || !isPandas(n) && !isSparse(n) && !isCategorical(n) && !isMaskedText(n)
		alone = alone && isWhole && !isScale(n) && n.attribute(dimensionID) == nil
	})
	return alone
}
