package registry

const pipelineFormat = "pipeline"
