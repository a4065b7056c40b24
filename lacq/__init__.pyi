from .exporting import export as export
from .ingesting import ingest as ingest
from .moving import init as init
from .workspace import Workspace as Workspace
