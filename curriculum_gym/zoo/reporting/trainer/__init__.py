"""The report on a language trainer's output folder, from the log that `PromptCurriculum` keeps."""
