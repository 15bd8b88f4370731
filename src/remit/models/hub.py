"""What a failed download from the Hugging Face hub means, for models and embedders alike."""


def why_not_downloaded(error: Exception, instead: str) -> str:
    """The cause and the next step. `instead` is what the user can name that needs no hub."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    if response is not None:
        return (
            f"the hub refused the download with HTTP {response.status_code}. "
            "Check the name, and set HF_TOKEN if the model is gated."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Set HF_HOME to a folder that can hold it."
    if getattr(error, "errno", None):
        return f"{error}. Check the disk and the network."
    return f"the hub could not be reached. Check the network, or name {instead}."
