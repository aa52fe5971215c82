package recipes

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/record"
)

// Pipeline is make_pipeline(StandardScaler(), LogisticRegression()), for three classes or more.
type Pipeline struct {
	Mean      []float64   `tensor:"steps.0.1.mean_"`
	Scale     []float64   `tensor:"steps.0.1.scale_"`
	Coef      [][]float64 `tensor:"steps.1.1.coef_"`
	Intercept []float64   `tensor:"steps.1.1.intercept_"`
}

// LoadPipeline reads what joblib.dump wrote.
func LoadPipeline(path string) (p Pipeline, err error) {
	err = record.Load(path, &p, record.AllowUnused())
	return p, err
}

// PredictProba returns the probability of each class.
func (p Pipeline) PredictProba(x []float64) []float64 {
	scores := slices.Clone(p.Intercept)
	for class, weights := range p.Coef {
		for i, w := range weights {
			scores[class] += w * (x[i] - p.Mean[i]) / p.Scale[i]
		}
	}
	highest, sum := slices.Max(scores), 0.0
	for class, score := range scores {
		scores[class] = math.Exp(score - highest)
		sum += scores[class]
	}
	for class := range scores {
		scores[class] /= sum
	}
	return scores
}

// Forest is a RandomForestClassifier with one output, from scikit-learn 1.4 or later.
type Forest struct {
	Classes []string `tensor:"classes_"`
	Trees   []struct {
		Nodes  []Node        `tensor:"tree_.nodes"`
		Values [][][]float64 `tensor:"tree_.values"` // by node, output and class
	} `tensor:"estimators_"`
}

// Node is one element of a tree's structured array.
type Node struct {
	Left      int     `tensor:"left_child"` // -1 in a leaf
	Right     int     `tensor:"right_child"`
	Feature   int     `tensor:"feature"`
	Threshold float64 `tensor:"threshold"`
}

// LoadForest reads what joblib.dump wrote.
func LoadForest(path string) (f Forest, err error) {
	err = record.Load(path, &f, record.AllowUnused())
	return f, err
}

// PredictProba returns the probability of each class. No value of x may be missing.
func (f Forest) PredictProba(x []float64) []float64 {
	proba := make([]float64, len(f.Classes))
	for _, tree := range f.Trees {
		at := 0
		for node := tree.Nodes[at]; node.Left >= 0; node = tree.Nodes[at] {
			at = node.Right
			if float64(float32(x[node.Feature])) <= node.Threshold { // scikit-learn's trees round their input
				at = node.Left
			}
		}
		for class, fraction := range tree.Values[at][0] {
			proba[class] += fraction / float64(len(f.Trees))
		}
	}
	return proba
}
