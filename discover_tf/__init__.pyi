from .config import Crop as Crop
from .config import DiscoverConfig as DiscoverConfig
from .config import LibraryConfig as LibraryConfig
from .config import Relation as Relation
from .equation import Equation as Equation
from .errors import DiscoverError as DiscoverError
from .model import Model as Model
from .readers import load as load
from .result import Result as Result
from .scoring import score as score
from .task.pde.data_load import list_datasets as list_datasets
from .task.pde.data_load import load_allen_cahn as load_allen_cahn
from .task.pde.data_load import load_burgers as load_burgers
from .task.pde.data_load import load_burgers_2d as load_burgers_2d
from .task.pde.data_load import load_chafee_infante as load_chafee_infante
from .task.pde.data_load import load_convection_diffusion as load_convection_diffusion
from .task.pde.data_load import load_dataset as load_dataset
from .task.pde.data_load import load_kdv as load_kdv
from .task.pde.data_load import load_klein_gordon as load_klein_gordon
from .task.pde.data_load import load_pde_compound as load_pde_compound
from .task.pde.data_load import load_pde_divide as load_pde_divide
from .task.pde.data_load import load_tlc_cc as load_tlc_cc
from .task.pde.data_load import load_wave as load_wave
from .task.pde.dataset import PDEDataset as PDEDataset
from .task.regression.dataset import TabularDataset as TabularDataset

__version__: str
