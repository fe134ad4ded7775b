from annotation import views
from annotation.routing import pages_of

urlpatterns = pages_of(views)
